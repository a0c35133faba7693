//! Deciding each column's decimal mark.

use super::survey::{Profile, Survey};
use crate::{
    Decimal, Error,
    error::{Quoted, Result},
    table::Separator,
};

/// The decimal mark that the series agree on, if any shows one.
pub(super) fn decimal_of_file(survey: &Survey, chosen: &[(usize, String)]) -> Option<Decimal> {
    let mut shown =
        chosen.iter().filter_map(|(column, _)| survey.columns.get(*column)?.shown_decimal());
    shown.next().filter(|first| shown.all(|other| other == *first))
}

pub(super) fn decimal_of(
    profile: &Profile,
    name: &str,
    elsewhere: Option<Decimal>,
    separator: Option<Separator>,
) -> Result<Decimal> {
    let Profile { only, either: [points, commas], has_hundreds, .. } = profile;
    let example = [&only[1], commas, points].into_iter().find_map(|cells| cells.first.as_ref());
    let is_split_by = |byte| separator == Some(Separator::Byte(byte));
    // With nothing else to go on, `1.234` and `1,234` are settled only where one reading is far the
    // likelier.
    let by_custom = match (points.count > 0, commas.count > 0) {
        _ if only[1].count > 0 => None,
        (false, false) => Some(Decimal::Point),
        (true, false) if is_split_by(b',') || !is_split_by(b';') && !has_hundreds => {
            Some(Decimal::Point)
        }
        (false, true) if is_split_by(b',') && *has_hundreds => Some(Decimal::Point),
        (false, true) if is_split_by(b';') && !has_hundreds => Some(Decimal::Comma),
        _ => None,
    };
    match (profile.shown_decimal(), example) {
        (Some(shown), _) => Ok(shown),
        (None, None) => Ok(Decimal::Point),
        (None, Some((line, cell))) => elsewhere.or(by_custom).ok_or_else(|| {
            let (cell, name) = (Quoted(cell), Quoted(name));
            Error::at(
                *line,
                format!(
                    "no row shows what the mark in {cell} means in column {name}; give --decimal \
                     point or --decimal comma"
                ),
            )
        }),
    }
}
