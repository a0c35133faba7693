//! Numbers as they are written, and the cells that stand for none.

use unicode_normalization::UnicodeNormalization;

use crate::Decimal;

/// What a number's spelling says about its column's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// It has neither mark: `1234`.
    Plain,
    /// It makes sense with one decimal mark only: `1.5`, `1,234.5`, `1.234.567`.
    Only(Decimal),
    /// This mark is the decimal mark, or else groups thousands: `1.234`.
    Either(Decimal),
}

/// How `cell` is spelt, if it is a number at all.
#[inline]
pub(crate) fn spelling(cell: &str) -> Option<Spelling> {
    if let Some((whole, fraction)) = simple_parts(cell) {
        let may_be_grouped = (1..=3).contains(&whole.len()) && whole[0] != b'0';
        return Some(match fraction {
            None => Spelling::Plain,
            Some(3) if may_be_grouped => Spelling::Either(Decimal::Point),
            Some(_) => Spelling::Only(Decimal::Point),
        });
    }
    Some(match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
        (None, None) => return None,
        (Some(_), None) => Spelling::Only(Decimal::Point),
        (None, Some(_)) => Spelling::Only(Decimal::Comma),
        _ if cell.contains('.') => Spelling::Either(Decimal::Point),
        _ if cell.contains(',') => Spelling::Either(Decimal::Comma),
        _ => Spelling::Plain,
    })
}

/// The digits before the point and the count of those after it, for the commonest numbers.
#[inline]
fn simple_parts(cell: &str) -> Option<(&[u8], Option<usize>)> {
    let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
    let (whole, rest) = digits.split_at(digits.iter().take_while(|b| b.is_ascii_digit()).count());
    match rest {
        _ if !(1..300).contains(&whole.len()) => None,
        [] => Some((whole, None)),
        [b'.', fraction @ ..] if fraction.iter().all(u8::is_ascii_digit) => {
            Some((whole, Some(fraction.len())))
        }
        _ => None,
    }
}

/// The finite value of `cell` in a column with this decimal mark.
#[inline]
pub(crate) fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    short(cell, if decimal == Decimal::Point { b'.' } else { b',' }).or_else(|| {
        let direct = (decimal == Decimal::Point).then(|| cell.parse::<f64>().ok()).flatten();
        direct.or_else(|| respell(cell, decimal)?.parse().ok()).filter(|value| value.is_finite())
    })
}

/// The value of up to 15 digits with one mark at most. Both they and the power of ten are exact as
/// floats, so their quotient is rounded once, and rightly.
#[inline]
fn short(cell: &str, mark: u8) -> Option<f64> {
    const POWERS: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let (sign, text) = cell.strip_prefix('-').map_or((1.0, cell), |rest| (-1.0, rest));
    if text.is_empty() || text.len() > POWERS.len() {
        return None;
    }
    let (mut digits, mut decimals) = (0_i64, None);
    for (at, byte) in text.bytes().enumerate() {
        if byte.is_ascii_digit() {
            digits = digits * 10 + i64::from(byte - b'0');
        } else if byte != mark || at == 0 || decimals.replace(text.len() - at - 1).is_some() {
            return None;
        }
    }
    Some(sign * digits as f64 / POWERS[decimals.unwrap_or(0)])
}

/// The number as Rust spells it, if its marks are where they may be.
fn respell(cell: &str, decimal: Decimal) -> Option<String> {
    const MINUS: [char; 3] = ['-', '\u{2212}', '\u{2013}'];
    // Most that come here are words or times, and this spares them the rest.
    if cell
        .bytes()
        .any(|byte| matches!(byte.to_ascii_lowercase(), b':' | b'a'..=b'd' | b'f'..=b'z'))
    {
        return None;
    } else if cell.contains(|c| ('０'..='９').contains(&c)) {
        return respell(&cell.nfkc().collect::<String>(), decimal);
    }
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (sign, rest) = match cell.strip_prefix(MINUS).or_else(|| cell.strip_suffix(MINUS)) {
        Some(rest) => ("-", rest),
        None => ("", cell.strip_prefix('+').unwrap_or(cell)),
    };
    if !rest.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (mantissa, exponent) =
        rest.split_once(['e', 'E']).map_or((rest, None), |(m, e)| (m, Some(e)));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut number = sign.to_owned();
    match whole.chars().find(|c| !c.is_ascii_digit()) {
        None => number += whole,
        Some(group) => {
            let is_mark = group == other
                || matches!(group, ' ' | '\u{A0}' | '\u{202F}' | '\u{2009}' | '\'' | '’');
            let (first, later) = whole.split_once(group)?;
            let is_grouped = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && later.split(group).all(|digits| digits.len() == 3 && all_digits(digits));
            if !is_mark || !is_grouped || exponent.is_some() {
                return None;
            }
            number.extend(whole.split(group));
        }
    }
    number.extend([".", fraction, "e", &exponent.unwrap_or("0").replace(MINUS, "-")]);
    all_digits(fraction).then_some(number)
}

/// The value of `true` or `false`.
pub(crate) fn of_boolean(cell: &str) -> Option<f64> {
    let words = [("false", 0.0), ("true", 1.0)];
    words.into_iter().find(|(word, _)| cell.eq_ignore_ascii_case(word)).map(|(_, value)| value)
}

/// Whether `cell` means "no reading" in any file.
#[inline]
pub(crate) fn is_missing(cell: &str) -> bool {
    !cell.ends_with(|c: char| c.is_ascii_digit())
        && (cell.chars().all(|c| matches!(c, '-' | '\u{2013}' | '\u{2014}' | '\u{2212}'))
            || cell.chars().all(|c| matches!(c, '.' | '…'))
            || cell.bytes().all(|byte| byte == b'*')
            || cell.strip_prefix(':').is_some_and(is_flags_or_empty)
            || ["NA", "N/A", "NaN", "-NaN", "null"]
                .iter()
                .any(|mark| cell.eq_ignore_ascii_case(mark)))
}

/// Whether `text` may follow the colon that statistical offices write for no value, as in `: c`.
fn is_flags_or_empty(text: &str) -> bool {
    let flags = text.trim_start();
    flags.len() <= 4 && flags.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'@')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_spelling_has_its_value_under_each_mark() {
        for (cell, point, comma) in [
            ("+12", Some(12.0), Some(12.0)),
            ("1.234", Some(1.234), Some(1234.0)),
            ("0.234", Some(0.234), None),
            ("−1.234,5", None, Some(-1234.5)),
            ("1,234,567", Some(1_234_567.0), None),
            ("1\u{202F}234,5", None, Some(1234.5)),
            ("1'234.5", Some(1234.5), None),
            ("1,5E−3", None, Some(0.0015)),
            (",5", None, Some(0.5)),
            ("4.5-", Some(-4.5), None),
            ("－１．５", Some(-1.5), None),
            ("(4.5)", None, None),
            ("12,34.5", None, None),
            ("1 2", None, None),
            ("1e999", None, None),
            ("inf", None, None),
            ("1.2 m", None, None),
            ("<0.1", None, None),
            ("--1", None, None),
            (".", None, None),
        ] {
            assert_eq!(
                (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)),
                (point, comma),
                "{cell}"
            );
        }
    }

    proptest! {
        #[test]
        fn a_short_number_has_the_bits_that_rust_gives_it(cell in r"-?[0-9]{1,7}(\.[0-9]{0,7})?") {
            prop_assert_eq!(short(&cell, b'.').unwrap().to_bits(), cell.parse::<f64>().unwrap().to_bits());
        }

        #[test]
        fn the_quick_spelling_agrees_with_parsing(cell in "-?[019]{1,4}([.,][019]{0,4}){0,2}") {
            let parses = (parse(&cell, Decimal::Point).is_some(), parse(&cell, Decimal::Comma).is_some());
            prop_assert_eq!(parses, match spelling(&cell) {
                None => (false, false),
                Some(Spelling::Only(mark)) => (mark == Decimal::Point, mark == Decimal::Comma),
                Some(_) => (true, true),
            });
        }
    }
}
