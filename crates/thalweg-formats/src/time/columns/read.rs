//! Making one time of a row's cells.

use std::{fmt::Write, sync::atomic::Ordering::Relaxed};

use super::{Role, TimeColumns, clock::decimal_hour};
use crate::{
    table::{CellKind, Row},
    time::{
        Stamp,
        date::full_year,
        drift::Drift,
        format::{Format, parse_with},
        interval::Dashed,
        stamp::{split_zone, without_dummy_date, without_midnight},
    },
};

const HOUR: i64 = 3_600_000_000;

/// What a column's times need beyond parsing. Most need nothing.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Quirks {
    /// The zone with rules that follows each.
    pub(super) zone_after: Option<crate::Zone>,
    /// Whether `08:00-09:00` is an interval.
    pub(super) is_dashed: bool,
    /// Whether each is the end of the hour that it stands for.
    pub(super) ends_hour: bool,
    /// Whether they are a spreadsheet's, and start as whole seconds.
    pub(super) may_drift: bool,
    /// Whether a month or a day that is not known may be left out, or written `00`.
    pub(super) may_be_vague: bool,
}

/// Reads the times of rows, in the order of the file.
pub(crate) struct TimeReader<'a> {
    of: &'a TimeColumns,
    has_quirks: bool,
    drift: Option<Drift>,
    joined: String,
}

impl<'a> TimeReader<'a> {
    pub(super) fn new(of: &'a TimeColumns) -> Self {
        Self {
            of,
            has_quirks: of.quirks != Quirks::default(),
            drift: of.quirks.may_drift.then(Drift::default),
            joined: String::new(),
        }
    }

    #[inline]
    pub(crate) fn read(&mut self, row: &Row) -> Option<Stamp> {
        // Of the quirks, only the ends of hours can apply to a time that is no text.
        if let [(only, _)] = self.of.parts[..]
            && let Some(stamp) =
                row.typed(only).and_then(Stamp::of_typed).filter(|_| !self.of.quirks.ends_hour)
        {
            return Some(stamp);
        } else if self.has_quirks {
            return self.read_with_quirks(row);
        }
        let of = self.of;
        match of.pattern_for(row) {
            Some(pattern) => parse_with(pattern, &of.text_of(row)),
            None => Stamp::parse(self.text(row)?, of.zones),
        }
    }

    /// The row's time as one text.
    #[inline]
    pub(super) fn text<'r>(&'r mut self, row: &'r Row) -> Option<&'r str> {
        if let [(only, _)] = self.of.parts[..] {
            return Some(row.get(only));
        }
        self.joined.clear();
        for &(column, role) in &self.of.parts {
            (row.kind(column) != CellKind::Lacking).then_some(())?;
            join(&mut self.joined, row.get(column), role)?;
        }
        Some(self.joined.trim_end())
    }

    fn read_with_quirks(&mut self, row: &Row) -> Option<Stamp> {
        let of = self.of;
        let mut stamp = match of.pattern_for(row) {
            Some(pattern) => parse_with(pattern, &of.text_of(row))?,
            None => of.parse_with_quirks(self.text(row)?)?,
        };
        if let Some(drift) = &mut self.drift {
            match drift.correct(&mut stamp) {
                Some(true) => of.has_drifted.store(true, Relaxed),
                Some(false) => {}
                None => self.drift = None,
            }
        }
        if let Stamp::Calendar { clock, .. } = &mut stamp
            && of.quirks.ends_hour
        {
            // On the clock and not in UTC: the hour that ends at the second 02:00 starts at the
            // second 01:00.
            *clock = Some(clock.unwrap_or(0) - HOUR);
        }
        Some(stamp)
    }
}

impl TimeColumns {
    /// A spreadsheet's date cell has no format of its own to parse.
    #[inline]
    fn pattern_for(&self, row: &Row) -> Option<&[chrono::format::Item<'static>]> {
        match &self.format {
            Some(Format::Pattern(items)) if row.kind(self.parts[0].0) != CellKind::Time => {
                Some(items)
            }
            _ => None,
        }
    }

    fn parse_with_quirks(&self, mut text: &str) -> Option<Stamp> {
        if let Some(zone) = self.quirks.zone_after
            && let Some((time, own)) = split_zone(text)
        {
            text = (own == zone).then_some(time)?;
        }
        if self.quirks.ends_hour {
            // This marks the second of two like hours, which the order of rows shows anyway.
            text = text.strip_suffix(" DST").unwrap_or(text);
        }
        if self.quirks.is_dashed {
            text = Dashed::of(text).map_or(text, |dashed| dashed.start_text);
        }
        Stamp::parse(text, self.zones).or_else(|| {
            let is_vague =
                self.quirks.may_be_vague && text.len() == 10 && !text.starts_with("0000");
            let month = text.strip_suffix("-00").filter(|_| is_vague)?;
            let stamp = Stamp::parse(&format!("{}-01", month.replace("-00", "-01")), &[])?;
            self.has_vague_dates.store(true, Relaxed);
            Some(stamp)
        })
    }
}

/// Adds a cell to `text` in the spelling of ISO 8601.
fn join(text: &mut String, cell: &str, role: Role) -> Option<()> {
    let number = || cell.strip_suffix(".0").unwrap_or(cell).parse::<u32>().ok();
    if (Role::Clock..=Role::Hour).contains(&role) && role != Role::ClockIfKnown {
        // A date column may carry a midnight that the time beside it overrides.
        text.truncate(without_midnight(text).len());
    }
    match role {
        Role::Date => text.write_str(cell),
        Role::Year if cell.len() <= 2 => write!(text, "{}", full_year(number()?)),
        Role::Year => write!(text, "{:04}", number()?),
        Role::Quarter => write!(text, "-Q{}", cell.trim_start_matches(['Q', 'q'])),
        Role::Week => return None,
        Role::Millisecond | Role::Fraction if cell.parse() == Ok(0.0) => Ok(()),
        Role::Millisecond => write!(text, ".{:03}", number().filter(|&n| n < 1000)?),
        Role::Fraction => write!(text, ".{}", cell.strip_prefix("0.").or(cell.strip_prefix("0,"))?),
        Role::Month if number().is_none() => write!(text, "-{cell}"),
        Role::Month | Role::Day => write!(text, "-{:02}", number().filter(|&n| n <= 31)?),
        Role::DayOfYear => write!(text, "-{:03}", number()?),
        Role::Clock if cell.is_empty() => return None,
        Role::Clock
            if matches!(
                cell.as_bytes(),
                [b'0'..=b'2', b'0'..=b'9', b'0'..=b'5', b'0'..=b'9', b' ', ..]
            ) =>
        {
            write!(text, " {}:{}", &cell[..2], &cell[2..])
        }
        Role::ClockIfKnown if cell.is_empty() => Ok(()),
        Role::HourMinute => write!(text, " {:02}:{:02}", number()? / 100, number()? % 100),
        Role::HourMinuteSecond => {
            let digits = number()?;
            write!(text, " {:02}:{:02}:{:02}", digits / 10_000, digits / 100 % 100, digits % 100)
        }
        Role::DecimalHour => {
            let (hour, minute) = decimal_hour(cell)?;
            write!(text, " {hour:02}:{minute:02}")
        }
        Role::DottedClock if cell.is_empty() => return None,
        Role::DottedClock => write!(text, " {}", cell.replace(['.', 'h', 'H'], ":")),
        // Markets mark the second of two like hours, which the order of rows shows anyway.
        Role::Hour => {
            let hour = number().or_else(|| cell.strip_suffix(['X', '*'])?.parse().ok())?;
            write!(text, " {hour:02}:00")
        }
        // A date alone has no use for its row's zone.
        Role::Zone if !text.contains(':') => Ok(()),
        Role::Minute => {
            text.truncate(text.strip_suffix(":00")?.len());
            write!(text, ":{:02}", number()?)
        }
        Role::Second if cell.len() == 1 || cell.find('.') == Some(1) => write!(text, ":0{cell}"),
        Role::Second => write!(text, ":{cell}"),
        Role::Clock | Role::ClockIfKnown | Role::Suffix | Role::Zone => {
            write!(text, " {}", without_dummy_date(cell))
        }
    }
    .ok()
}
