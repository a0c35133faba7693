//! Floats as a whole number times a power of ten. Readings were mostly written so, and SQL can read that.

use std::fmt::Write;

/// Those that a float holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// Adds the shortest text that reads back as `value`, which is finite, as `serde_json` does.
#[inline]
pub(super) fn write(text: &mut String, value: f64) {
    // Adding zero turns -0.0 into 0.0.
    text.push_str(zmij::Buffer::new().format_finite(value + 0.0));
}

/// Each value's digits and exponent. There is one exponent for all, if that leaves none more than 15 digits.
pub(super) fn split(values: &[f64]) -> (Vec<i64>, Vec<i64>) {
    let mut decimals = 0;
    while let Some(&misfit) = values.iter().find(|&&value| !has_decimals(value, decimals)) {
        match (decimals + 1..POWERS.len()).find(|&more| has_decimals(misfit, more)) {
            Some(more) => decimals = more,
            None => return values.iter().map(|&value| shortest(value)).unzip(),
        }
    }
    let digits = values.iter().map(|&value| scaled(value, decimals)).collect();
    (digits, vec![-(decimals as i64)])
}

#[inline]
fn scaled(value: f64, decimals: usize) -> i64 {
    (value * POWERS[decimals] + 0.5_f64.copysign(value)) as i64
}

#[inline]
fn has_decimals(value: f64, decimals: usize) -> bool {
    let digits = scaled(value, decimals);
    digits.unsigned_abs() < 10_u64.pow(15) && digits as f64 / POWERS[decimals] == value
}

fn shortest(value: f64) -> (i64, i64) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(value.abs());
    let (number, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let decimals = number.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    let digits = number.bytes().filter(u8::is_ascii_digit);
    let digits = digits.fold(0, |digits, digit| digits * 10 + i64::from(digit - b'0'));
    (if value < 0.0 { -digits } else { digits }, exponent.parse().unwrap_or(0) - decimals)
}

/// What digits up to `most` are divided by for this exponent, if that gives the nearest float. It does when
/// both are exact, since the quotient is then rounded once.
#[inline]
pub(super) fn divisor(most: u64, exponent: i64) -> Option<f64> {
    POWERS.get(usize::try_from(exponent.checked_neg()?).ok()?).copied().filter(|_| most < 1 << 53)
}

/// The nearest float. `spare` is overwritten.
pub(super) fn join(digits: i64, exponent: i64, spare: &mut String) -> f64 {
    if let Some(divisor) = divisor(digits.unsigned_abs(), exponent) {
        return digits as f64 / divisor;
    }
    spare.clear();
    _ = write!(spare, "{digits}e{exponent}");
    spare.parse().unwrap_or_default()
}
