//! A derivation, checked and ready to be carried out.

use futures::{StreamExt, TryStreamExt};
use thalweg_formats::{Every, Zone};
use thalweg_ingest::{
    Derivation, Error, Pattern, Query, Reading, Readings, Span, Stat, chrono::TimeDelta,
    read_together, side_by_side, source_of, summarise,
};

use crate::{formula::Formula, rejected};

pub(crate) struct Recipe {
    /// The series that it reads.
    pub(crate) inputs: Vec<Pattern>,
    pub(crate) formula: Option<Formula>,
    periods: Option<(Every, Zone, Stat)>,
    min_count: u64,
}

/// The series that a derivation reads, if it makes sense.
pub fn inputs_of(derivation: &Derivation) -> Result<Vec<Pattern>, Error> {
    Ok(Recipe::of(derivation)?.inputs)
}

/// The source of all that a pattern matches, if it names one.
pub(crate) fn named_source(pattern: &Pattern) -> Option<&str> {
    pattern.stem().split_once('/').map(|(source, _)| source)
}

impl Recipe {
    pub(crate) fn of(derivation: &Derivation) -> Result<Self, Error> {
        let Derivation { from, formula, every, stat, zone, min_count, .. } = derivation;
        let periods = match (every, stat) {
            (Some(every), Some(stat)) => {
                let zone = zone.as_deref().map_or(Ok(Zone::UTC), str::parse).map_err(rejected)?;
                Some((every.parse().map_err(rejected)?, zone, *stat))
            }
            (None, None) if formula.is_some() && zone.is_none() && min_count.is_none() => None,
            _ => return Err(rejected("summing up by periods needs both --every and --stat")),
        };
        let formula = formula.as_deref().map(Formula::parse).transpose()?;
        let inputs = match (from, &formula) {
            (Some(from), None) if from.is_exact() && named_source(from).is_none() => {
                return Err(rejected(format!(
                    "--from names series, as {from}/* does for all of a source"
                )));
            }
            (Some(from), None) => vec![from.clone()],
            (None, Some(formula)) => formula
                .series()
                .iter()
                .map(|name| Pattern::exact(name))
                .collect::<Result<_, _>>()?,
            _ => return Err(rejected("a derivation has --from or --formula, and not both")),
        };
        Ok(Self { inputs, formula, periods, min_count: min_count.unwrap_or(1) })
    }

    /// The series of source `name` that comes of this input.
    pub(crate) fn output(&self, name: &str, input: &str) -> String {
        match (&self.formula, named_source(&self.inputs[0])) {
            (Some(_), _) => format!("{name}/value"),
            (None, Some(_)) => format!("{name}{}", &input[source_of(input).len()..]),
            (None, None) => format!("{name}/{input}"),
        }
    }

    /// Whether a result is in the unit of its input.
    pub(crate) fn keeps_unit(&self) -> bool {
        self.formula.is_none() && self.periods.is_some_and(|(.., stat)| stat != Stat::Count)
    }

    /// The whole periods that a span touches.
    pub(crate) fn widened(&self, span: Span) -> Span {
        let Some((every, zone, _)) = self.periods.filter(|_| span != Span::ALL) else {
            return span;
        };
        every
            .period(span.from, zone)
            .union(every.period(span.to - TimeDelta::microseconds(1), zone))
    }

    /// The results of one series, or of those in its formula, in their order there.
    pub(crate) async fn work_out(
        &self,
        target: &dyn Readings,
        inputs: &[Query],
    ) -> Result<Vec<Reading>, Error> {
        let rows = side_by_side(read_together(target, inputs));
        let results = rows.try_filter_map(|(_, mut row)| {
            let result = match &self.formula {
                Some(formula) => formula.apply(row),
                None => row.pop().flatten(),
            };
            std::future::ready(Ok(result))
        });
        match self.periods {
            Some((every, zone, stat)) => {
                let period_of = move |time| every.period(time, zone);
                summarise(results.boxed(), period_of, stat, self.min_count).try_collect().await
            }
            None => results.try_collect().await,
        }
    }
}
