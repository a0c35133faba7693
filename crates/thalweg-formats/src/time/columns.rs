//! Which columns hold the time, and how their cells make one.

use std::fmt::Write;

use super::{
    Scheme, Stamp, Zone,
    date::full_year,
    format::{Format, parse_with},
    is_clock, is_date, is_date_and_time, mentions,
    stamp::{Abbreviations, without_dummy_date, without_midnight},
    zone::parse_offset,
};
use crate::{
    DateOrder, Error, Options,
    error::{Quoted, Result, listed},
    kept::start_of,
    layout::{Layout, words},
    notes::Notes,
    table::{CellKind, Row},
    vendor::Vendor,
};

/// What a column gives to the time. They are joined in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// A date, or the whole time.
    Date,
    Year,
    Quarter,
    /// Only a pattern can read it, since weeks are numbered in several ways.
    Week,
    Month,
    Day,
    DayOfYear,
    /// A time of day, such as `13:30`.
    Clock,
    /// The same, or blank for the day as a whole.
    ClockIfKnown,
    /// `1330`, and `30` for half past midnight.
    HourMinute,
    Hour,
    Minute,
    Second,
    Millisecond,
    /// Of a second, such as `0.25`.
    Fraction,
    /// `PM`, a zone, or whatever else a pattern expects next.
    Suffix,
}

pub(crate) struct TimeColumns {
    parts: Vec<(usize, Role)>,
    format: Option<Format>,
    zones: &'static Abbreviations,
    /// The header and units of those columns, which may give the order of dates or the zone.
    captions: Vec<String>,
    unread_zones: Vec<String>,
}

mod find;

impl TimeColumns {
    pub(crate) fn new(
        layout: &Layout,
        options: &Options,
        vendor: &Vendor,
        notes: &mut Notes,
    ) -> Result<Self> {
        let format = match options.time_format.as_deref().map(Format::new).transpose()? {
            Some(Format::Scheme(Scheme::Excel)) if layout.counts_from_1904 => {
                notes.found("dates", Scheme::Excel1904.to_string(), "the workbook says so");
                Some(Format::Scheme(Scheme::Excel1904))
            }
            format => format,
        };
        let finder = find::Finder { layout, format: format.as_ref(), vendor };
        let (parts, reason) = match &options.time {
            Some(wanted) => (finder.named(wanted)?, "--time"),
            None => finder.unaided().ok_or_else(|| no_time_column(layout))?,
        };
        if options.time.is_none()
            && let Some((rival, row)) = parts.iter().find_map(|&(column, _)| finder.rival(column))
        {
            return Err(Error::at(
                row.line,
                format!(
                    "column {} has other times than the first of that name, as in tables side by \
                     side; choose one table with --time and --value",
                    Quoted(layout.columns.name(rival))
                ),
            ));
        }
        notes.found(
            "time",
            listed(parts.iter().map(|(column, _)| layout.columns.name(*column))),
            reason,
        );
        let captions = parts.iter().flat_map(|&(column, _)| {
            let units = layout.unit_rows.iter().map(move |row| row.get(column));
            [layout.columns.name(column)].into_iter().chain(units).map(str::to_owned)
        });
        let captions = captions.collect();
        let mut own = Self { captions, parts, format, zones: vendor.zones, unread_zones: vec![] };
        own.unread_zones = own.find_unread_zones(layout);
        Ok(own)
    }

    /// Zones that are named in the captions, in a column that is not part of the time, or in cells
    /// whose pattern passes over them.
    fn find_unread_zones(&self, layout: &Layout) -> Vec<String> {
        const MAX_NAMES: usize = 8;
        let cells = |column| layout.sample.iter().map(move |row| row.get(column));
        let mut names: Vec<_> =
            self.captions.iter().flat_map(|c| mentions::abbreviations(c)).collect();
        if self.has_pattern() {
            names.extend(self.columns().flat_map(cells).flat_map(mentions::abbreviations));
        }
        for (column, name) in layout.columns.names().iter().enumerate() {
            if self.columns().any(|own| own == column) {
                continue;
            } else if words::is_zone_word(name) {
                names.extend(cells(column).filter(|cell| !crate::number::is_missing(cell)));
            } else if name.eq_ignore_ascii_case("zone") {
                names
                    .extend(cells(column).filter(|cell| mentions::abbreviations(cell).eq([*cell])));
            }
        }
        names.sort_unstable();
        names.dedup();
        names.into_iter().take(MAX_NAMES).map(|name| start_of(name).to_owned()).collect()
    }

    /// The names of zones that the file gives for its times, and that are not applied to them.
    pub(crate) fn unread_zones(&self) -> &[String] {
        &self.unread_zones
    }

    pub(crate) fn has_pattern(&self) -> bool {
        matches!(self.format, Some(Format::Pattern(_)))
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = usize> + Clone {
        self.parts.iter().map(|(column, _)| *column)
    }

    /// The scheme, if an option gives it.
    pub(crate) fn given_scheme(&self) -> Option<Scheme> {
        self.format.as_ref().map(|format| match format {
            Format::Scheme(scheme) => *scheme,
            Format::Pattern(_) => Scheme::Evident,
        })
    }

    /// The order of dates that a caption such as `Date (MM/DD/YYYY)` states.
    pub(crate) fn captioned_order(&self) -> Option<DateOrder> {
        self.captions.iter().find_map(|caption| {
            let caption = caption.to_lowercase();
            let first = |marks: &[&str]| marks.iter().filter_map(|mark| caption.find(mark)).min();
            let (day, month, year) =
                (first(&["dd", "tt"])?, first(&["mm"])?, first(&["yy", "jj", "aa"])?);
            match (day < month, month < year) {
                (true, true) => Some(DateOrder::Dmy),
                (false, true) if day < year => Some(DateOrder::Mdy),
                (false, false) => Some(DateOrder::Ymd),
                _ => None,
            }
        })
    }

    pub(crate) fn captioned_zone(&self) -> Option<Zone> {
        self.captions.iter().find_map(|caption| Zone::in_header(caption))
    }

    /// A row's time as the file has it, for messages.
    pub(crate) fn text_of(&self, row: &Row) -> String {
        self.columns().map(|column| row.get(column)).collect::<Vec<_>>().join(" ").trim().to_owned()
    }

    pub(crate) fn reader(&self) -> TimeReader<'_> {
        TimeReader { of: self, joined: String::new() }
    }
}

fn no_time_column(layout: &Layout) -> Error {
    let names = layout.columns.names();
    let named = names.iter().position(|name| words::is_time_word(name));
    match named.zip(layout.sample.first()) {
        Some((column, row)) => {
            let (cell, name) = (Quoted(row.get(column)), Quoted(&names[column]));
            let is_serial =
                row.get(column).parse().is_ok_and(|days: f64| (10_000.0..80_000.0).contains(&days));
            let format = if is_serial {
                " excel if it is a spreadsheet's count of days"
            } else {
                " with a pattern such as \"%b-%y\" or \"%d/%m/%Y %H:%M\""
            };
            Error::at(
                row.line,
                format!(
                    "cannot read {cell} in column {name} as a time; give --time-format{format}, \
                     or another column with --time"
                ),
            )
        }
        None => {
            Error::File(format!("no column holds times; name one with --time: {}", listed(names)))
        }
    }
}

/// Reads the times of rows.
pub(crate) struct TimeReader<'a> {
    of: &'a TimeColumns,
    joined: String,
}

impl TimeReader<'_> {
    #[inline]
    pub(crate) fn read(&mut self, row: &Row) -> Option<Stamp> {
        let TimeColumns { parts, format, zones, .. } = self.of;
        match (format, &parts[..]) {
            // A spreadsheet's date cell has no format of its own to parse.
            (Some(Format::Pattern(pattern)), _) if row.kind(parts[0].0) != CellKind::Time => {
                parse_with(pattern, &self.of.text_of(row))
            }
            (_, [(only, _)]) => Stamp::parse(row.get(*only), zones),
            _ => {
                self.joined.clear();
                for &(column, role) in parts {
                    (row.kind(column) != CellKind::Lacking).then_some(())?;
                    join(&mut self.joined, row.get(column), role)?;
                }
                Stamp::parse(self.joined.trim_end(), zones)
            }
        }
    }
}

/// Adds a cell to `text` in the spelling of ISO 8601.
fn join(text: &mut String, cell: &str, role: Role) -> Option<()> {
    let number = || cell.strip_suffix(".0").unwrap_or(cell).parse::<u32>().ok();
    if matches!(role, Role::Clock | Role::HourMinute | Role::Hour) {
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
        Role::ClockIfKnown if cell.is_empty() => Ok(()),
        Role::HourMinute => write!(text, " {:02}:{:02}", number()? / 100, number()? % 100),
        Role::Hour => write!(text, " {:02}:00", number()?),
        Role::Minute => {
            text.truncate(text.strip_suffix(":00")?.len());
            write!(text, ":{:02}", number()?)
        }
        Role::Second if cell.len() == 1 || cell.find('.') == Some(1) => write!(text, ":0{cell}"),
        Role::Second => write!(text, ":{cell}"),
        Role::Clock | Role::ClockIfKnown | Role::Suffix => {
            write!(text, " {}", without_dummy_date(cell))
        }
    }
    .ok()
}
