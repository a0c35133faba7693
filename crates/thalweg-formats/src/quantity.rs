//! Numbers that are written with their unit, such as `12.5 m`, `45%` and `($4.50)`.

use crate::{Decimal, number, table::trim};

const CURRENCIES: [&str; 8] = ["$", "€", "£", "¥", "USD", "EUR", "GBP", "CHF"];

/// Only these are units, since other letters may be a flag (`4.5 E`) or a factor (`1.2K`).
const UNITS: &str = "% ‰ %RH ° °C °F ºC ºF ℃ ℉ degC degF C F µm mm cm m km in ft mi m2 m² m3 m³ ha \
                     ml mL l L gal mg g kg t lb lbs ms s sec min h Pa hPa kPa MPa mb mbar bar psi \
                     inHg mmHg mV V kV mA A W kW MW Wh kWh MWh Hz rpm bpm mph kph kn kt kts cfs ppm \
                     ppb NTU FNU lx lux dB dBm kB MB GB KiB MiB GiB";

pub(crate) struct Quantity<'a> {
    /// The number, without a sign that stood apart from it.
    pub(crate) digits: &'a str,
    /// Empty for a number in brackets alone, which is negative only if it is money.
    pub(crate) unit: &'a str,
    is_negated: bool,
}

impl<'a> Quantity<'a> {
    pub(crate) fn of(cell: &'a str) -> Option<Self> {
        let (mut signs, mut rest) = (0, cell);
        let mut is_bracketed = strip_brackets(&mut rest);
        let after_minus = rest.strip_prefix(['-', '\u{2212}']);
        let unsigned = after_minus.unwrap_or(rest);
        let (mut digits, unit) = match CURRENCIES.iter().find(|sign| unsigned.starts_with(**sign)) {
            Some(sign) => {
                signs += usize::from(after_minus.is_some());
                (trim(&unsigned[sign.len()..]), *sign)
            }
            None => {
                let is_numeral =
                    |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'’+-−".contains(c);
                let (digits, unit) =
                    rest.split_at(rest.find(|c| !is_numeral(c)).unwrap_or(rest.len()));
                (trim(digits), unit)
            }
        };
        is_bracketed = is_bracketed || strip_brackets(&mut digits);
        signs += usize::from(is_bracketed);
        let is_negated = signs > 0;
        signs += usize::from(digits.contains(['-', '\u{2212}']));
        let has_unit = || match is_bracketed {
            true => unit.is_empty() || CURRENCIES.contains(&unit),
            false => is_unit(unit),
        };
        (signs < 2 && number::spelling(digits).is_some() && has_unit()).then_some(Self {
            digits,
            unit,
            is_negated,
        })
    }

    pub(crate) fn value(&self, decimal: Decimal) -> Option<f64> {
        number::parse(self.digits, decimal)
            .map(|value| if self.is_negated { -value } else { value })
    }
}

fn strip_brackets(text: &mut &str) -> bool {
    let inner = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inner.map(|inner| *text = trim(inner)).is_some()
}

/// Whether `text` is a unit, or one for each of something, as `µS/cm` is.
pub(crate) fn is_unit(text: &str) -> bool {
    let is_listed = |text| CURRENCIES.contains(&text) || UNITS.split(' ').any(|unit| unit == text);
    match text.split_once('/') {
        Some((above, per)) => {
            above.chars().all(char::is_alphanumeric) && !above.is_empty() && is_listed(per)
        }
        None => is_listed(text),
    }
}

/// Whether a header says that its column is money, as `Balance (EUR)` does.
pub(crate) fn names_money(header: &str) -> bool {
    CURRENCIES.iter().any(|sign| match sign.starts_with(char::is_alphabetic) {
        true => header.split(|c: char| !c.is_alphabetic()).any(|word| word == *sign),
        false => header.contains(sign),
    })
}
