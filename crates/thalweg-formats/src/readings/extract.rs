//! The second reading of the rows: taking the readings.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use thalweg_ingest::{Reading, Span, series_name};
use thalweg_wire::{check_name, limits};
use unicode_normalization::UnicodeNormalization;

use super::{
    Context,
    choose::{Selection, Value},
    duplicates::{self, Hints},
    marks::{ColumnMarks, Marks},
    oddities::Oddities,
};
use crate::{
    Decimal, Duplicates, Error, Parsed, PreviewRow, Series, Zone,
    error::Result,
    layout::Columns,
    notes::Notes,
    number,
    quantity::Quantity,
    table::{CellKind, Row},
    time::{Local, Moment, Scheme, Sequence, Stamp},
    vendor::Vendor,
};

const PREVIEW_ROWS: usize = 5;

type Instant = DateTime<Utc>;

/// A row in an hour that comes twice, with both the instants that it may mean.
type Deferred = (Row, [Instant; 2]);

pub(super) struct Extraction<'a> {
    source: &'a str,
    policy: Duplicates,
    selection: &'a Selection,
    marks: Vec<ColumnMarks>,
    /// The vendor, if it writes qualifiers among the values.
    flagging: Option<&'static Vendor>,
    scheme: Scheme,
    zone: Zone,
    pub(super) has_local_times: bool,
    pub(super) has_days: bool,

    sites: Vec<Site>,
    /// By each spelling that a site has had.
    site_by_text: HashMap<String, usize>,
    qualifiers: HashSet<Arc<str>>,
    /// Until duplicates are settled, a reading's replicate holds its line. That spares a copy of
    /// every reading.
    series: Vec<Series>,
    /// Readings and dropped instants so far.
    taken: usize,
    rows: u64,
    /// The earliest and latest instants, each with its line.
    bounds: Option<[(Instant, u64); 2]>,
    /// By site and day.
    deferred: BTreeMap<(usize, i64), Vec<Deferred>>,
    preview: Vec<PreviewRow>,
    oddities: Oddities,
}

struct Site {
    name: Option<String>,
    /// The series of each value column, once it has one.
    series: Vec<Option<u32>>,
    sequence: Sequence,
}

enum Cell {
    Value(f64),
    Missing,
    Dropped { is_cut_short: bool },
}

impl<'a> Extraction<'a> {
    pub(super) fn new(
        context: &Context<'a>,
        selection: &'a Selection,
        marks: &Marks,
        columns: &Columns,
        scheme: Scheme,
        zone: Zone,
    ) -> Self {
        Self {
            source: context.source,
            policy: context.options.duplicates.unwrap_or(Duplicates::Error),
            selection,
            marks: selection.values.iter().map(|value| marks.of(value.column, columns)).collect(),
            flagging: Some(marks.vendor).filter(|vendor| !vendor.flags.is_empty()),
            scheme,
            zone,
            has_local_times: false,
            has_days: false,
            sites: Vec::new(),
            site_by_text: HashMap::new(),
            qualifiers: HashSet::new(),
            series: Vec::new(),
            taken: 0,
            rows: 0,
            bounds: None,
            deferred: BTreeMap::new(),
            preview: Vec::new(),
            oddities: Oddities::new(
                selection.values.iter().map(|value| columns.name(value.column)),
            ),
        }
    }

    #[inline]
    pub(super) fn take(
        &mut self,
        row: &Row,
        stamp: Stamp,
        unreadable: impl FnOnce() -> Error,
    ) -> Result<()> {
        let local = match self.scheme.resolve(stamp).ok_or_else(unreadable)? {
            Moment::Instant(instant) => Local::Once(instant),
            Moment::Local(time) => {
                self.has_local_times = true;
                self.zone.resolve(time, true)
            }
            Moment::Day(midnight) => {
                self.has_days = true;
                self.zone.resolve(midnight, false)
            }
        };
        let site = self.site_of(row)?;
        match local {
            Local::Once(time) => {
                self.sites[site].sequence.push(time);
                self.take_values(row, site, time)
            }
            Local::Twice(first, second) => {
                let day = second.timestamp().div_euclid(86_400);
                // An hour can straddle midnight in UTC, and no zone repeats hours on two days
                // running.
                let day = [day - 1, day + 1]
                    .into_iter()
                    .find(|&d| self.deferred.contains_key(&(site, d)))
                    .unwrap_or(day);
                self.deferred.entry((site, day)).or_default().push((row.clone(), [first, second]));
                Ok(())
            }
            Local::Never => Err(Error::at(
                row.line,
                format!(
                    "the clocks of {} skipped this time; for a logger that keeps one offset all \
                     year, give that as --zone",
                    self.zone
                ),
            )),
        }
    }

    #[inline]
    fn site_of(&mut self, row: &Row) -> Result<usize> {
        let Some(column) = self.selection.site else {
            return if self.sites.is_empty() { self.add_site(None) } else { Ok(0) };
        };
        let text = row.get(column);
        if let Some(&site) = self.site_by_text.get(text) {
            return Ok(site);
        }
        let name: String = text.nfc().collect();
        check_name("site", &name).map_err(|error| Error::at(row.line, error.to_string()))?;
        let site = match self.site_by_text.get(&name) {
            Some(&site) => site,
            None => self.add_site(Some(name.clone()))?,
        };
        self.site_by_text.extend([(name, site), (text.to_owned(), site)]);
        Ok(site)
    }

    fn add_site(&mut self, name: Option<String>) -> Result<usize> {
        limits::check("the pass", self.sites.len() + 1, limits::MAX_PASS_SERIES, "series")?;
        self.sites.push(Site { name, series: Vec::new(), sequence: Sequence::default() });
        Ok(self.sites.len() - 1)
    }

    #[inline]
    fn take_values(&mut self, row: &Row, site: usize, time: Instant) -> Result<()> {
        if !Span::ALL.contains(time) {
            return Err(Error::at(row.line, format!("{time:?} is outside the years 1 to 9999")));
        }
        self.rows += 1;
        let here = (time, row.line);
        self.bounds =
            Some(self.bounds.map_or([here; 2], |[first, last]| [first.min(here), last.max(here)]));
        let Selection { values, values_by_column, .. } = self.selection;
        let mut shown = (self.preview.len() < PREVIEW_ROWS).then(|| vec![None; values.len()]);

        // Of a sparse row only the cells that it has, unless the blank ones hold a replicate's
        // place.
        let filled = row.filled().filter(|_| self.policy != Duplicates::Replicate);
        let some = filled
            .into_iter()
            .flatten()
            .filter_map(|&column| values_by_column.get(column))
            .flatten()
            .copied();
        for index in some.chain(0..if filled.is_some() { 0 } else { values.len() }) {
            let value = &values[index];
            let cell = read_cell(row, value, &self.marks[index]);
            let mut reading = Reading::new(time, f64::NAN).with_replicate(row.line as u32);
            match cell {
                Cell::Value(number) => {
                    self.oddities.note_value(index, number, row.line);
                    reading.value = number;
                    reading.qualifier = self.qualifier(row, value)?;
                }
                Cell::Dropped { is_cut_short } => {
                    self.oddities.note_dropped(
                        index,
                        row.line,
                        row.get(value.column),
                        is_cut_short,
                    );
                    self.series_of(site, index, row.line)?.dropped_times.push(time);
                }
                Cell::Missing => {}
            }
            if let (Some(shown), Cell::Value(number)) = (&mut shown, &cell) {
                shown[index] = Some(*number);
            }
            // Replicates are numbered by row, so a row without a value still holds its place.
            if matches!(cell, Cell::Value(_)) || self.policy == Duplicates::Replicate {
                self.series_of(site, index, row.line)?.readings.push(reading);
            }
        }
        if let Some(values) = shown {
            self.preview.push(PreviewRow {
                line: row.line,
                time,
                site: self.sites[site].name.clone(),
                values,
            });
        }
        Ok(())
    }

    #[inline]
    fn qualifier(&mut self, row: &Row, value: &Value) -> Result<Option<Arc<str>>> {
        match (value.qualifier, self.flagging) {
            (None, None) => Ok(None),
            (Some(column), _) => self.shared(row.get(column), row.line),
            (None, Some(vendor)) => self.shared(&vendor.flags_of(row, value.column), row.line),
        }
    }

    /// The one copy of a qualifier that all its readings share.
    #[inline]
    fn shared(&mut self, text: &str, line: u64) -> Result<Option<Arc<str>>> {
        if text.is_empty() {
            return Ok(None);
        }
        if !self.qualifiers.contains(text) {
            check_name("qualifier", text).map_err(|error| Error::at(line, error.to_string()))?;
            self.qualifiers.insert(text.into());
        }
        Ok(self.qualifiers.get(text).cloned())
    }

    /// The series of a site's value column, about to take one more reading or dropped instant.
    #[inline]
    fn series_of(&mut self, site: usize, value: usize, line: u64) -> Result<&mut Series> {
        self.taken += 1;
        limits::check("the pass", self.taken, limits::MAX_PASS_READINGS, "readings")?;
        let site = &mut self.sites[site];
        if let Some(&Some(index)) = site.series.get(value) {
            return Ok(&mut self.series[index as usize]);
        }
        limits::check("the pass", self.series.len() + 1, limits::MAX_PASS_SERIES, "series")?;
        let name =
            series_name(self.source, site.name.as_deref(), &self.selection.values[value].name);
        check_name("series name", &name).map_err(|error| {
            Error::at(line, format!("{error}; give it another with --value COL=NAME"))
        })?;
        site.series.resize(site.series.len().max(value + 1), None);
        site.series[value] = Some(self.series.len() as u32);
        Ok(self.series.push_mut(Series { name, readings: Vec::new(), dropped_times: Vec::new() }))
    }

    pub(super) fn finish(
        mut self,
        hints: &Hints<'_>,
        parsed: &mut Parsed,
        notes: &mut Notes,
    ) -> Result<()> {
        for ((site, _), rows) in std::mem::take(&mut self.deferred) {
            let (line, zone) = (rows[0].0.line, self.zone);
            let times: Vec<_> = rows.iter().map(|(_, [first, _])| *first).collect();
            let is_second =
                self.sites[site].sequence.second_occurrences(&times).ok_or_else(|| {
                    Error::at(
                        line,
                        format!(
                            "this time comes twice in {zone}, and the order of the rows does not \
                             show which is meant"
                        ),
                    )
                })?;
            if is_second.iter().all(|&which| which == is_second[0]) {
                let which = if is_second[0] { "second" } else { "first" };
                self.oddities.note(|| {
                    format!(
                        "line {line}: this hour comes twice in {zone} but once in the file, and \
                         is taken as the {which}"
                    )
                });
            }
            for ((row, instants), is_second) in rows.iter().zip(is_second) {
                self.take_values(row, site, instants[usize::from(is_second)])?;
            }
        }
        for series in &mut self.series {
            duplicates::settle(series, self.policy, hints)?;
        }
        self.series
            .retain(|series| !series.readings.is_empty() || !series.dropped_times.is_empty());
        self.oddities.warn(notes);
        parsed.columns = self.selection.values.iter().map(|value| value.name.clone()).collect();
        (parsed.series, parsed.rows, parsed.bounds, parsed.preview) =
            (self.series, self.rows, self.bounds, self.preview);
        Ok(())
    }
}

#[inline]
fn read_cell(row: &Row, value: &Value, marks: &ColumnMarks) -> Cell {
    let (text, kind) = (row.get(value.column), row.kind(value.column));
    if kind == CellKind::Lacking {
        return Cell::Dropped { is_cut_short: true };
    } else if marks.has_text(text) {
        return Cell::Missing;
    }
    let decimal = if kind == CellKind::Number { Decimal::Point } else { value.decimal };
    match number::parse(text, decimal).or_else(|| read_text(text, value, marks)) {
        Some(number) if marks.has_value(number) => Cell::Missing,
        // A row that was cut off before its qualifier does not say that there is none.
        Some(_) if value.qualifier.is_some_and(|column| row.kind(column) == CellKind::Lacking) => {
            Cell::Dropped { is_cut_short: true }
        }
        Some(number) => Cell::Value(number),
        None if marks.unflagged(text).is_some_and(|bare| marks.has_text(bare)) => Cell::Missing,
        None => Cell::Dropped { is_cut_short: false },
    }
}

/// The value of a cell that is more than a number.
#[cold]
fn read_text(text: &str, value: &Value, marks: &ColumnMarks) -> Option<f64> {
    if let Some(bare) = marks.unflagged(text) {
        return number::parse(bare, value.decimal);
    }
    let unit = value.unit.as_ref()?;
    Quantity::of(text).filter(|quantity| quantity.unit == unit)?.value(value.decimal)
}
