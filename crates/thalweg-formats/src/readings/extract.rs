//! The second reading of the rows: taking the readings.

mod instants;
mod last_row;
mod qualifiers;

use std::{
    collections::{BTreeMap, HashMap, HashSet, TryReserveError},
    io,
    sync::Arc,
};

use chrono::{DateTime, Utc};
use thalweg_wire::series::Span;
use thalweg_wire::{ReadingVec, check_name, limits};

use super::{
    Context,
    cell::{Cell, read_cell},
    choose::Selection,
    duplicates::{self, Hints},
    ending::{Ending, OpenCell},
    gaps::Gaps,
    markers::{self, LoneMarkers, Others},
    marks::{ColumnMarks, Marks},
    oddities::{Flaw, Oddities},
    reach::Reach,
    sites::Sites,
};
use crate::{
    Duplicates, Error, Parsed, PreviewRow, Series, Zone,
    error::{Quoted, Result},
    kept::KeptBytes,
    layout::Columns,
    notes::Notes,
    table::{Row, Table},
    time::{Scheme, Sequence, Skipped, TimeColumns},
    vendor::Vendor,
};

const PREVIEW_ROWS: usize = 5;
/// Room is asked for this many readings of a series at a time.
const RESERVED_READINGS: usize = 256;
/// Beyond this many, the allocator grows a list without copying it.
const MOST_EXPECTED: usize = 1 << 18;

type Instant = DateTime<Utc>;

/// A row in an hour that comes twice, with both the instants that it may mean.
type Deferred = (Row, [Instant; 2]);

/// How the rows' times are read.
pub(super) struct Times<'a> {
    pub(super) columns: &'a TimeColumns,
    pub(super) scheme: Scheme,
    pub(super) zone: Zone,
}

pub(super) struct Extraction<'a> {
    context: &'a Context<'a>,
    policy: Duplicates,
    selection: &'a Selection,
    columns: &'a Columns,
    marks: Vec<ColumnMarks>,
    /// The vendor, if it writes qualifiers among the values.
    flagging: Option<&'static Vendor>,
    times: Times<'a>,
    ending: Ending,
    lines: u64,
    pub(super) has_days: bool,

    pub(super) sites: Sites<'a>,
    by_site: Vec<OfSite>,
    qualifiers: HashSet<Arc<str>>,
    spare_text: String,
    /// In a long export, the replicate of each line that states one.
    replicates: HashMap<u32, u32>,
    /// Until duplicates are settled, a reading's replicate holds its line. That spares a copy of
    /// every reading.
    series: Vec<Series>,
    /// For each series, which of the selection's values it is of.
    value_by_series: Vec<usize>,
    /// For each of those, whether it has had a number such as -999.
    has_markers: Vec<bool>,
    rows: u64,
    /// The earliest and latest instants, each with its line.
    bounds: Option<[(Instant, u64); 2]>,
    /// By site and day.
    deferred: BTreeMap<(usize, i64), Vec<Deferred>>,
    kept_bytes: KeptBytes,
    open_cells: Vec<OpenCell>,
    preview: Vec<PreviewRow>,
    oddities: Oddities,
    reach: Reach,
}

#[derive(Default)]
struct OfSite {
    /// The series of each value column, once it has one.
    series: Vec<Option<u32>>,
    sequence: Sequence,
    skipped: Option<Skipped>,
}

impl<'a> Extraction<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        selection: &'a Selection,
        marks: &Marks,
        columns: &'a Columns,
        times: Times<'a>,
        table: &dyn Table,
    ) -> Self {
        Self {
            context,
            policy: selection.duplicates,
            selection,
            columns,
            marks: selection.values.iter().map(|value| marks.of(value.column, columns)).collect(),
            flagging: Some(marks.vendor).filter(|vendor| !vendor.flags.is_empty()),
            times,
            ending: Ending::new(table.unended_line()),
            lines: table.lines(),
            has_days: false,
            sites: Sites::new(selection, columns, context),
            by_site: Vec::new(),
            qualifiers: HashSet::new(),
            spare_text: String::new(),
            replicates: HashMap::new(),
            series: Vec::new(),
            value_by_series: Vec::new(),
            has_markers: vec![false; selection.values.len()],
            rows: 0,
            bounds: None,
            deferred: BTreeMap::new(),
            kept_bytes: KeptBytes::default(),
            open_cells: Vec::new(),
            preview: Vec::new(),
            oddities: Oddities::default(),
            reach: Reach::default(),
        }
    }

    #[inline]
    fn take_values(&mut self, row: &Row, site: usize, time: Instant) -> Result<()> {
        if !Span::ALL.contains(time) {
            return Err(Error::at(row.line, format!("{time:?} is outside the years 1 to 9999")));
        }
        self.rows += 1;
        if !self.selection.sites.columns.is_empty() {
            self.reach.observe(site, time, row.line);
        }
        if !self.selection.keys.ids.is_empty() {
            self.sites.check_ids(site, row, time)?;
        }
        if let Some(column) = self.selection.replicate {
            self.note_replicate(row, column)?;
        }
        let (here, id) = ((time, row.line), (time.timestamp_micros(), row.line as u32));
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
            let mut cell = read_cell(row, value, &self.marks[index]);
            if row.open_cell.is_some() {
                cell = self.at_the_end(row, site, index, time, cell);
            }
            let mut qualifier = None;
            match cell {
                Cell::Value(number) | Cell::Annotated(number) => {
                    self.has_markers[index] |= markers::is_usual(number);
                    qualifier = self.qualifier(row, value, cell)?;
                }
                Cell::Dropped(flaw @ Flaw::Inexact) => {
                    let column = self.columns.name(value.column);
                    return Err(Error::at(
                        row.line,
                        flaw.warning(row.line, column, row.get(value.column)),
                    ));
                }
                Cell::Dropped(flaw) => {
                    let column = self.columns.name(value.column);
                    self.oddities.note(|| flaw.warning(row.line, column, row.get(value.column)));
                    let dropped = &mut self.series_of(site, index, row.line)?.dropped_times;
                    dropped.try_reserve(1).map_err(too_many)?;
                    dropped.push(time);
                }
                Cell::Code => {
                    let column = self.columns.name(value.column);
                    self.oddities.note_code(row.line, column, row.get(value.column));
                }
                Cell::Missing => {}
            }
            if let Some(shown) = &mut shown {
                shown[index] = cell.value();
            }
            // Replicates are numbered by row, so a row without a value still holds its place.
            if cell.value().is_some() || self.policy == Duplicates::Replicate {
                let (rows, lines) = (self.rows, self.lines);
                let readings = &mut self.series_of(site, index, row.line)?.readings;
                if readings.len() % RESERVED_READINGS == RESERVED_READINGS - 1 {
                    make_room(readings, rows, lines)?;
                }
                readings.push_parts(id, cell.value().unwrap_or(f64::NAN), qualifier);
            }
        }
        if let Some(values) = shown {
            self.preview.push(PreviewRow {
                line: row.line,
                time,
                site: self.sites.label(site),
                values,
            });
        }
        Ok(())
    }

    fn note_replicate(&mut self, row: &Row, column: usize) -> Result<()> {
        let cell = row.get(column);
        if !cell.is_empty() {
            let problem = || format!("the replicate {} is not a whole number", Quoted(cell));
            let replicate = cell.parse().map_err(|_| Error::at(row.line, problem()))?;
            self.replicates.insert(row.line as u32, replicate);
        }
        Ok(())
    }

    /// The series of a site's value column, about to take one more reading or dropped instant.
    #[inline(always)]
    fn series_of(&mut self, site: usize, value: usize, line: u64) -> Result<&mut Series> {
        match self.by_site[site].series.get(value) {
            Some(&Some(index)) => Ok(&mut self.series[index as usize]),
            _ => self.new_series(site, value, line),
        }
    }

    #[cold]
    fn new_series(&mut self, site: usize, value: usize, line: u64) -> Result<&mut Series> {
        let own = &mut self.by_site[site].series;
        limits::check("the pass", self.series.len() + 1, limits::MAX_PASS_SERIES, "series")?;
        let column = &self.selection.values[value].name;
        let name = self.sites.series_name(self.context.source, site, column);
        check_name("series name", &name).map_err(|error| {
            Error::at(line, format!("{error}; give it another with --value COL=NAME"))
        })?;
        let added = (value + 1).saturating_sub(own.len());
        self.kept_bytes.add("the table of sites and columns", added * size_of::<Option<u32>>())?;
        own.resize(own.len() + added, None);
        own[value] = Some(self.series.len() as u32);
        self.value_by_series.push(value);
        let unit = self.selection.values[value].stated_unit.clone();
        Ok(self.series.push_mut(Series { unit, ..Series::named(name) }))
    }

    /// Takes out the markers that nobody declared. Each is judged by the other values of its series,
    /// or if that has none, by those of its whole column.
    fn remove_markers(&mut self, lone: &mut Vec<LoneMarkers>) -> markers::Found {
        let is_doubted =
            |value: usize| self.has_markers[value] && !self.marks[value].trusts_markers;
        let mut of_column = vec![Others::NONE; self.marks.len()];
        for (series, &value) in self.series.iter().zip(&self.value_by_series) {
            if is_doubted(value) {
                of_column[value] = of_column[value].with(series.readings.values());
            }
        }
        let mut found = markers::Found::default();
        for (series, &value) in self.series.iter_mut().zip(&self.value_by_series) {
            if !is_doubted(value) {
                continue;
            }
            let own = Others::NONE.with(series.readings.values());
            let others = if own.is_empty() { of_column[value] } else { own };
            found.blank(value, &mut series.readings, others);
            if others.is_empty() && self.context.is_stored {
                let readings = series.readings.clone();
                lone.push(LoneMarkers { series: series.name.clone(), column: value, readings });
            }
            // Among replicates, a row without a value still holds its place.
            if self.policy != Duplicates::Replicate {
                series.readings.retain(|reading| !reading.value.is_nan());
            }
        }
        found
    }

    pub(super) fn finish(
        mut self,
        hints: &Hints,
        skipped_lines: &[u64],
        parsed: &mut Parsed,
        notes: &mut Notes,
    ) -> Result<()> {
        self.take_deferred()?;
        if let Some([(first, _), (last, _)]) = self.bounds.filter(|_| !skipped_lines.is_empty()) {
            let known = self.context.known_series;
            parsed.gaps =
                Gaps::new(skipped_lines, &self.series, known, Span::covering(first, last));
        }
        for (site, OfSite { series, .. }) in self.by_site.iter().enumerate() {
            for &index in series.iter().flatten() {
                self.series[index as usize].reach = self.reach.of(site);
            }
        }
        let markers = self.remove_markers(&mut parsed.lone_markers);
        for series in &mut self.series {
            match self.replicates.is_empty() {
                true => duplicates::settle(series, self.policy, hints)?,
                false => duplicates::number(series, &self.replicates, hints)?,
            }
        }
        // After those, whose message has the lines of two rows that meet.
        if self.policy == Duplicates::Error && self.selection.sites.columns.is_empty() {
            self.sites.check_blocks()?;
        }
        self.series
            .retain(|series| !series.readings.is_empty() || !series.dropped_times.is_empty());
        parsed.columns = self.selection.values.iter().map(|value| value.name.clone()).collect();
        self.oddities.warn(notes);
        // Other files may look like a wide export by chance, and in those -999 is seldom a value.
        if self.selection.form.is_wide_export() && self.has_markers.contains(&true) {
            notes.warn(
                "the file is read as an export, in which a number such as -999 is a value; \
                 --missing MARK says that one is not",
            );
        }
        parsed.series = self.series;
        parsed.rows = self.rows;
        parsed.bounds = self.bounds;
        parsed.preview = self.preview;
        parsed.open_cells = self.open_cells;
        markers.report(parsed);
        Ok(())
    }
}

/// A series that has nearly all of the first `rows` is likely to have the rest, and growing would copy it.
#[cold]
fn make_room(readings: &mut ReadingVec, rows: u64, lines: u64) -> io::Result<()> {
    if rows < 2 * RESERVED_READINGS as u64 {
        _ = readings.try_reserve((lines as usize).min(MOST_EXPECTED) + RESERVED_READINGS);
    }
    readings.try_reserve(RESERVED_READINGS).map_err(too_many)
}

/// A file that is within the limits may still have more readings than this process has room for.
fn too_many(_: TryReserveError) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, "its readings do not fit in memory; split it")
}
