//! The two walks over the rows, and what is decided between them.

use super::{
    Context,
    choose::{Chooser, Selection},
    extract::{Extraction, Times},
    form::Form,
    frequencies,
    marks::Marks,
    survey::Survey,
    units, zoning,
};
use crate::{
    Zone,
    bad_rows::BadRows,
    error::{Error, Result},
    layout::{Body, Columns, Layout, unreadable_time},
    memory::Memory,
    notes::Notes,
    table::{FirstRows, Table},
    time::{Scheme, TimeColumns},
    vendor::Vendor,
};

/// The survey counts the readings so far each time that it has seen this many more cells.
const CELLS_BETWEEN_COUNTS: usize = 1 << 24;
/// A guess is made from this many rows.
const GUESSING_ROWS: usize = 2000;

/// What is known of a table before its rows are read.
#[derive(Clone, Copy)]
pub(super) struct Stages<'a> {
    pub(super) layout: &'a Layout,
    pub(super) context: &'a Context<'a>,
    pub(super) form: Form,
    pub(super) vendor: &'static Vendor,
    pub(super) time: &'a TimeColumns,
    pub(super) marks: &'a Marks,
    pub(super) sites: &'a [usize],
    pub(super) chooser: &'a Chooser<'a>,
}

/// What the first walk has found, as far as it came.
pub(super) struct Surveyed {
    pub(super) survey: Survey,
    pub(super) columns: Columns,
    pub(super) bad_rows: BadRows,
    pub(super) outcome: Result<()>,
}

/// All that the second walk takes from the first.
pub(super) struct Decisions {
    pub(super) columns: Columns,
    pub(super) selection: Selection,
    pub(super) scheme: Scheme,
    pub(super) zone: Zone,
    pub(super) zone_reason: &'static str,
}

impl Decisions {
    /// Whether the same readings are taken by both.
    pub(super) fn agree_with(&self, other: &Self) -> bool {
        (self.columns.names(), &self.selection, self.scheme, self.zone)
            == (other.columns.names(), &other.selection, other.scheme, other.zone)
    }
}

/// What the second walk has taken, and the lines that it skipped.
pub(super) type Extracted<'a> = (Extraction<'a>, Vec<u64>);

impl<'a> Stages<'a> {
    pub(super) fn body(self, table: &'a mut dyn Table, columns: &Columns) -> Body<'a> {
        let Self { layout, time, sites, vendor, .. } = self;
        let bad_rows = BadRows::new(self.context.options.skip_bad_rows);
        Body { table, layout, time, sites, vendor, columns: columns.clone(), bad_rows }
    }

    pub(super) fn survey(
        self,
        table: &mut dyn Table,
        progress: &dyn Fn(f64),
        notes: &mut Notes,
    ) -> Surveyed {
        let mut body = self.body(table, &self.layout.columns);
        let (mut survey, mut uncounted, mut last_time) = (Survey::default(), 0, String::new());
        let outcome = body.walk(progress, notes, |row, stamp, columns| {
            survey.observe(row, stamp, columns, self.time, self.marks);
            if self.form.is_wide_export() {
                survey.has_replicates |= row.get(0) == last_time;
                row.get(0).clone_into(&mut last_time);
            }
            uncounted += columns.names().len();
            if uncounted > CELLS_BETWEEN_COUNTS {
                uncounted = 0;
                self.chooser.check_size_so_far(columns, &survey)?;
            }
            Ok(())
        });
        Surveyed { survey, columns: body.columns, bad_rows: body.bad_rows, outcome }
    }

    pub(super) fn scheme(
        self,
        survey: &Survey,
        memory: &Memory,
        notes: &mut Notes,
    ) -> Result<Scheme> {
        match self.time.given_scheme() {
            Some(scheme) => Ok(scheme),
            None => survey.times.decide(self.time.captioned_order(), memory.date_order, notes),
        }
    }

    /// `with_the_rest` is given each error that asks for an option.
    pub(super) fn decide(
        self,
        Surveyed { survey, columns, .. }: &Surveyed,
        scheme: Scheme,
        with_the_rest: &dyn Fn(Error) -> Error,
        memory: &mut Memory,
        notes: &mut Notes,
    ) -> Result<Decisions> {
        let Self { layout, context, time, vendor, .. } = self;
        let mut selection =
            Selection::new(self.chooser, columns, survey, notes).map_err(with_the_rest)?;
        selection.sites.by_frequency =
            frequencies::decide(time, &survey.times, scheme, memory, notes)?;
        memory.units = units::check(&selection.values, layout, &memory.units, notes)?;
        for value in &mut selection.values {
            value.stated_unit = units::of(value, columns, &memory.units);
        }
        if !memory.options.value.is_empty() {
            selection.note_left_out(&mut memory.left_out, notes);
        }
        zoning::check_times(time, scheme, context, memory, notes)?;
        let first_clock = survey.times.first_clock(scheme);
        let (zone, zone_reason) = zoning::decide(time, first_clock, vendor, context, memory, notes)
            .map_err(with_the_rest)?;
        Ok(Decisions { columns: columns.clone(), selection, scheme, zone, zone_reason })
    }

    /// What would be decided if the table had only its first rows.
    pub(super) fn guess(self, table: &mut dyn Table, memory: &Memory) -> Option<Decisions> {
        let notes = &mut Notes::default();
        let first = self.survey(&mut FirstRows(table, GUESSING_ROWS), &|_| {}, notes);
        let scheme = first
            .outcome
            .as_ref()
            .ok()
            .and_then(|()| self.scheme(&first.survey, memory, notes).ok())?;
        self.decide(&first, scheme, &|error| error, &mut memory.clone(), notes).ok()
    }

    pub(super) fn extract(
        self,
        table: &mut dyn Table,
        Decisions { columns, selection, scheme, zone, .. }: &'a Decisions,
        progress: &dyn Fn(f64),
    ) -> Result<Extracted<'a>> {
        let times = Times { columns: self.time, scheme: *scheme, zone: *zone };
        let mut extraction =
            Extraction::new(self.context, selection, self.marks, columns, times, table);
        let mut body = self.body(table, columns);
        // The survey notes all that a walk finds.
        body.walk(progress, &mut Notes::default(), |row, stamp, _| {
            extraction.take(row, stamp, || unreadable_time(row, self.layout, self.time))
        })?;
        Ok((extraction, body.bad_rows.lines))
    }
}
