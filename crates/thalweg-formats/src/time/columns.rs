//! Which columns hold the time, and how their cells make one.

mod advice;
mod clock;
mod find;
mod periods;
mod read;
mod zones;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use self::read::{Quirks, TimeReader};
use super::{
    Scheme, Stamp, Stated, Zone,
    drift::Drift,
    format::{Format, parse_with},
    interval::{self, Dash, Dashed},
    is_clock, is_date, is_date_and_time, mentions,
    stamp::{Abbreviations, loosely, split_zone, without_dummy_date, without_midnight},
    zone::parse_offset,
};
use crate::{
    DateOrder, Error, Options,
    error::{Quoted, Result, listed},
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
    /// `13.30` or `13h30`.
    DottedClock,
    /// `1330`, and `30` for half past midnight.
    HourMinute,
    /// `133005`, and `3005` for five seconds after half past midnight.
    HourMinuteSecond,
    /// `13.5`, for half past one.
    DecimalHour,
    Hour,
    Minute,
    Second,
    Millisecond,
    /// Of a second, such as `0.25`.
    Fraction,
    /// `PM`, or whatever else a pattern expects next.
    Suffix,
    Zone,
}

pub(crate) struct TimeColumns {
    parts: Vec<(usize, Role)>,
    format: Option<Format>,
    zones: &'static Abbreviations,
    /// The header and units of those columns, which may give the order of dates or the zone.
    captions: Vec<String>,
    unread_zones: Vec<String>,
    stated_above: Option<Stated>,
    quirks: Quirks,
    /// Columns with times of day that are of something other than the row.
    other_clocks: Vec<String>,
    /// Why an earlier version of this reader gave the same rows other times, if it did.
    novelty: Option<&'static str>,
    /// What reading the rows has shown.
    has_drifted: AtomicBool,
    has_vague_dates: AtomicBool,
}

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
        let finder = find::Finder::new(layout, format.as_ref(), vendor);
        let (mut parts, reason) = match &options.time {
            Some(wanted) => (finder.named(wanted)?, "--time"),
            None => finder.unaided().ok_or_else(|| finder.no_time_column())?,
        };
        let mut other_clocks = Vec::new();
        if options.time.is_none() {
            finder.check_whole_date(&parts)?;
            other_clocks = finder.settle_other_clocks(&mut parts, notes)?;
            finder.prefer_zoned(&mut parts, options.zone);
        }
        finder.add_zone(&mut parts, options.zone);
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
        let captions: Vec<_> = captions.collect();
        let unread_zones = finder.unread_zones(&parts, &captions);
        let novelty = finder.novelty.get();
        let mut own = Self {
            captions,
            parts,
            format,
            zones: vendor.zones,
            unread_zones,
            stated_above: Stated::above(layout),
            quirks: Quirks::default(),
            other_clocks,
            novelty,
            has_drifted: AtomicBool::new(false),
            has_vague_dates: AtomicBool::new(false),
        };
        own.find_quirks(layout, vendor, notes)?;
        Ok(own)
    }

    fn find_quirks(&mut self, layout: &Layout, vendor: &Vendor, notes: &mut Notes) -> Result<()> {
        let mut reader = self.reader();
        let text = |row: &Row| Some((row.line, reader.text(row)?.to_owned()));
        let texts: Vec<_> = layout.sample.iter().filter_map(text).collect();
        let mut quirks = Quirks::default();
        if !self.has_pattern() {
            periods::check_months(&self.captions, &texts)?;
            let zones = texts.iter().filter(|(_, text)| Stamp::parse(text, self.zones).is_none());
            quirks.zone_after =
                zones.filter_map(|(_, text)| split_zone(text)).map(|(_, zone)| zone).next();
            quirks.is_dashed = self.dash(&texts)? == Dash::Interval;
        }
        if quirks.is_dashed {
            notes.found("intervals", "each counts as its start", "a time of day follows the dash");
            self.novelty = Some("the end of an interval is not taken for an offset");
        }
        let gains_zone = |(_, text): &(u64, String)| {
            let has_offset = |text| loosely(text).and_then(Stamp::offset).is_some();
            interval::split(text).is_some_and(|(start, end)| !has_offset(start) && has_offset(end))
        };
        if texts.iter().any(gains_zone) {
            self.novelty = Some("a zone after an interval is that of its start");
        }

        let names: Vec<_> = self.columns().map(|column| layout.columns.name(column)).collect();
        let stamps = || texts.iter().filter_map(|(_, text)| Stamp::parse(text, self.zones));
        quirks.ends_hour = names.iter().any(|name| clock::is_hour_ending(name))
            && !quirks.is_dashed
            && !stamps().any(|stamp| matches!(stamp, Stamp::Number { .. }));
        quirks.may_be_vague = vendor.clock_column.is_some() && names[0].ends_with("_dt")
            || mentions::letters(names[0]).contains("peak");
        let has_date_cell = |row: &Row| self.columns().any(|c| row.kind(c) == CellKind::Time);
        let mut drift = Drift::default();
        quirks.may_drift = layout.sample.iter().any(has_date_cell)
            && stamps().all(|mut stamp| drift.correct(&mut stamp).is_some());
        if quirks.ends_hour {
            notes.found("hours", "each counts as its start", "the header says that they are ends");
            self.novelty = Some("an hour ending counts as its start");
        }
        self.quirks = quirks;
        Ok(())
    }

    /// What the dash means in those of the first rows' times that end as `08:00-09:00` does.
    fn dash(&self, texts: &[(u64, String)]) -> Result<Dash> {
        const INTERVALS: [&str; 6] = ["period", "interval", "zeitraum", "slot", "mtu", "plage"];
        if let Some(Format::Dash(given)) = self.format {
            return Ok(given);
        }
        let bare = |text| split_zone(text).map_or(text, |(time, _)| time);
        let dashed: Vec<_> = texts.iter().filter_map(|(_, text)| Dashed::of(bare(text))).collect();
        if let Some(shown) = Dash::shown_by(&dashed) {
            return Ok(shown);
        }
        if INTERVALS.iter().any(|word| self.has_in_caption(word)) {
            return Ok(Dash::Interval);
        }
        let (line, text) = &texts[0];
        let problem = format!(
            "{} may end in an interval or in an offset from UTC; give --time-format interval or \
             --time-format offset",
            Quoted(text)
        );
        Err(Error::at(*line, problem))
    }

    /// Notes what reading all the rows has shown, and for a source's first file, what is left out.
    pub(crate) fn report(&self, is_first_file: bool, notes: &mut Notes) {
        if self.has_drifted.load(Relaxed) {
            notes.found(
                "drift",
                "taken out",
                "the times slip by milliseconds, as when filled down",
            );
        }
        if self.has_vague_dates.load(Relaxed) {
            notes.warn("dates whose month or day is 00 count as the start of their year or month");
        }
        if is_first_file && !self.other_clocks.is_empty() {
            notes.warn(format!(
                "the times of day in {} are not taken for the rows' own; if they are, add the \
                 column to --time",
                listed(&self.other_clocks)
            ));
        }
    }

    /// Why an earlier version of this reader gave the rows that were read other times, if it did.
    pub(crate) fn novelty(&self) -> Option<&'static str> {
        self.novelty
            .or(self.has_drifted.load(Relaxed).then_some("a spreadsheet's drift is taken out"))
    }

    /// Whether `column` has the rows' times once more, as nothing but their digits.
    pub(crate) fn is_repeated_in(&self, column: usize, layout: &Layout) -> bool {
        layout.sample.iter().all(|row| {
            let cell = row.get(column);
            cell.len() >= 10
                && self.text_of(row).replace(|c: char| !c.is_ascii_digit(), "").starts_with(cell)
        })
    }

    pub(crate) fn may_be_vague(&self) -> bool {
        self.quirks.may_be_vague
    }

    pub(crate) fn stated_above(&self) -> Option<&Stated> {
        self.stated_above.as_ref()
    }

    /// The names of zones that the file gives for its times, and that are not applied to them.
    pub(crate) fn unread_zones(&self) -> &[String] {
        &self.unread_zones
    }

    pub(crate) fn has_pattern(&self) -> bool {
        matches!(self.format, Some(Format::Pattern(_)))
    }

    /// Whether each hour is labelled by its end.
    pub(crate) fn ends_hour(&self) -> bool {
        self.quirks.ends_hour
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = usize> + Clone {
        self.parts.iter().map(|(column, _)| *column)
    }

    /// The scheme, if an option gives it.
    pub(crate) fn given_scheme(&self) -> Option<Scheme> {
        match self.format.as_ref()? {
            Format::Scheme(scheme) => Some(*scheme),
            Format::Pattern(_) => Some(Scheme::Evident),
            Format::Dash(_) => None,
        }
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
        let in_header = || self.captions.iter().find_map(|caption| Zone::in_header(caption));
        self.quirks.zone_after.or_else(in_header)
    }

    /// Whether a caption says that the clocks stay on standard time all year.
    pub(crate) fn says_standard_time(&self) -> bool {
        const STEMS: &str =
            "localstandardtime localstdtime wintertime nodst normaltid normalzeit winterzeit";
        let above = self.stated_above.iter().map(|stated| &stated.text);
        self.unread_zones.iter().chain(above).any(|name| name.eq_ignore_ascii_case("LST"))
            || STEMS.split(' ').any(|stem| self.has_in_caption(stem))
    }

    /// Whether a caption or a title has such a name as `Eastern Standard Time`, which on Windows includes summer time.
    pub(crate) fn may_say_standard_time(&self) -> bool {
        let is_above = |stated: &Stated| mentions::letters(&stated.text).contains("standardtime");
        self.has_in_caption("standardtime") || self.stated_above.as_ref().is_some_and(is_above)
    }

    fn has_in_caption(&self, letters: &str) -> bool {
        mentions::letters(&self.captions.concat()).contains(letters)
    }

    /// A row's time as the file has it, for messages.
    pub(crate) fn text_of(&self, row: &Row) -> String {
        self.columns().map(|column| row.get(column)).collect::<Vec<_>>().join(" ").trim().to_owned()
    }

    pub(crate) fn reader(&self) -> TimeReader<'_> {
        TimeReader::new(self)
    }
}
