//! Arithmetic on series at the same instants.

use exmex::{BinOp, Express, FlatEx, FloatOpsFactory, MakeOperators, MatchLiteral, Operator};
use thalweg_ingest::{Error, Reading, joined_qualifiers};
use thalweg_wire::limits;

use crate::rejected;

/// The library's own, without those that people read in two ways: it takes `-x^2` for `(-x)^2`, and `log`
/// for the natural logarithm.
#[derive(Clone, Debug)]
struct Operators;

impl MakeOperators<f64> for Operators {
    fn make<'a>() -> Vec<Operator<'a, f64>> {
        const KEPT: &str = "+ - * / abs sqrt exp ln log10 sin cos tan atan2 floor ceil round PI";
        let mut operators = FloatOpsFactory::<f64>::make();
        operators.retain(|operator| KEPT.split(' ').any(|kept| kept == operator.repr()));
        // The library's own would pass over a result that is no number.
        let min = |a: f64, b: f64| if a < b || a.is_nan() { a } else { b };
        let max = |a: f64, b: f64| if a > b || a.is_nan() { a } else { b };
        let own: [(_, fn(_, _) -> _); 3] = [("pow", f64::powf), ("min", min), ("max", max)];
        let operator = |(name, apply)| {
            Operator::make_bin(name, BinOp { apply, prio: 0, is_commutative: false })
        };
        operators.extend(own.map(operator));
        operators
    }
}

/// Numbers as Rust reads them, so with an exponent too.
#[derive(Clone, Debug)]
struct Numbers;

impl MatchLiteral for Numbers {
    fn is_literal(text: &str) -> Option<&str> {
        let longest =
            text.find(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c)).unwrap_or(text.len());
        let mut starts = (1..=longest.min(40)).rev().map(|end| &text[..end]);
        starts.find(|start| start.parse::<f64>().is_ok()).filter(|_| !text.starts_with(['+', '-']))
    }
}

enum Bracket {
    Plain,
    FirstArgument(&'static str),
    SecondArgument,
}

/// Writes each `max(a, b)` as `((a) max (b))`. The library does the same, but not for a call in another's second
/// argument. There is nothing if a comma or a bracket is out of place.
fn without_commas(text: &str) -> Option<String> {
    let mut written = String::new();
    let mut open = Vec::new();
    let mut is_in_name = false;
    for character in text.chars() {
        match (character, open.last_mut()) {
            ('{' | '}', _) => is_in_name = character == '{',
            _ if is_in_name => {}
            ('(', _) => {
                let before = written.trim_end();
                let function =
                    ["pow", "min", "max", "atan2"].into_iter().find(|name| before.ends_with(name));
                if let Some(name) = function {
                    written.replace_range(before.len() - name.len().., "(");
                }
                open.push(function.map_or(Bracket::Plain, Bracket::FirstArgument));
            }
            (',', Some(bracket)) => {
                let Bracket::FirstArgument(name) =
                    std::mem::replace(bracket, Bracket::SecondArgument)
                else {
                    return None;
                };
                written.extend([") ", name, " ("]);
                continue;
            }
            (')', _) => match open.pop()? {
                Bracket::Plain => {}
                Bracket::FirstArgument(_) => return None,
                Bracket::SecondArgument => written.push(')'),
            },
            _ => {}
        }
        written.push(character);
    }
    Some(written)
}

pub(crate) struct Formula(FlatEx<f64, Operators, Numbers>);

impl Formula {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        limits::check("the formula", text.len(), limits::MAX_REMARK_BYTES, "bytes")?;
        let advice = "write each series in braces and a power as pow(a, b), as in max(pow({weir/stage}, 2), 0.5)";
        let text = without_commas(text).ok_or_else(|| {
            rejected(format!("a comma or a bracket in the formula is out of place; {advice}"))
        })?;
        let formula = FlatEx::parse(&text).map(Self);
        let formula = formula
            .map_err(|error| rejected(format!("the formula cannot be read: {error}; {advice}")))?;
        match formula.series().iter().find(|name| !name.contains('/')) {
            Some(name) => {
                Err(rejected(format!("{name:?} in the formula is no series or function; {advice}")))
            }
            None if formula.series().is_empty() => {
                Err(rejected(format!("the formula names no series; {advice}")))
            }
            None => Ok(formula),
        }
    }

    pub(crate) fn series(&self) -> &[String] {
        self.0.var_names()
    }

    /// The result at one instant, if every series has a reading there and the result is a finite number.
    pub(crate) fn apply(&self, readings: Vec<Option<Reading>>) -> Option<Reading> {
        let readings: Vec<_> = readings.into_iter().collect::<Option<_>>()?;
        let values: Vec<_> = readings.iter().map(|reading| reading.value).collect();
        let mut result = readings.first()?.clone();
        result.value = self.0.eval(&values).ok().filter(|value| value.is_finite())?;
        result.qualifier =
            joined_qualifiers(readings.iter().filter_map(|one| one.qualifier.as_ref()));
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_means_what_it_does_on_paper_or_is_refused() {
        let at = |value| Some(Reading::new(thalweg_ingest::Span::ALL.from, value));
        let of =
            |text| Formula::parse(text).unwrap().apply(vec![at(8.0), at(2.0)]).map(|one| one.value);
        for (text, value) in [
            ("{w/a} - {w/b (m)} - 1", Some(5.0)),
            ("{w/a} / {w/b} / 2 * 3", Some(6.0)),
            ("{w/a} - {w/b} + 1", Some(7.0)),
            ("-pow({w/b}, 2) * 2 + max({w/a}, 1 + 2)", Some(0.0)),
            ("pow({w/a} - 5, {w/b} + 1) + log10(100)", Some(29.0)),
            ("max(min({w/a}, 5), 0) * 1e-1-{w/b}", Some(-1.5)),
            ("max(0, min({w/a}, 5)) + pow(2, max (1, {w/b, (m)}) + 1)", Some(13.0)),
            ("2 * atan2(0, min({w/a}, {w/b})) - pow(-2, 2)", Some(-4.0)),
            ("max(sqrt(-{w/a}), {w/b})", None),
            ("{w/a} / ({w/b} - 2)", None),
        ] {
            assert_eq!(of(text), value, "{text}");
        }
        for text in [
            "-{w/a}^2",
            "log({w/a})",
            "w/a * 2",
            "1 + 2",
            "{w/a} +",
            "",
            "max({w/a})",
            "max({w/a}, 1, 2)",
            "({w/a}, 1)",
        ] {
            assert!(Formula::parse(text).is_err(), "{text}");
        }
    }
}
