//! The last stage. The rows are read twice: a survey decides what only all of them can show, and
//! then the readings are taken.

mod cell;
mod choose;
mod decimals;
mod duplicates;
mod ending;
mod extract;
mod flags;
mod form;
mod frequencies;
mod gaps;
mod keys;
mod known;
mod markers;
mod marks;
mod names;
mod oddities;
mod origin;
mod questions;
mod reach;
mod shapes;
mod sites;
mod survey;
mod units;
mod zoning;

use self::{
    choose::{Chooser, Selection},
    ending::Ending,
    extract::Extraction,
    form::Form,
    marks::Marks,
    questions::Questions,
    sites::SiteColumns,
    survey::Survey,
};
pub(crate) use self::{
    ending::OpenCell, gaps::Gaps, markers::LoneMarkers, origin::Origin, sites::Subjects,
    units::Units,
};
use crate::{
    Options, Parsed, Zone,
    bad_rows::BadRows,
    error::Result,
    layout::{Body, Layout},
    memory::Memory,
    notes::Notes,
    table::Table,
    time::{Scheme, TimeColumns},
    vendor::Vendor,
};

/// The survey counts the readings so far each time that it has seen this many more cells.
const CELLS_BETWEEN_COUNTS: usize = 1 << 24;

/// What is known before a file is opened.
pub(crate) struct Context<'a> {
    pub(crate) source: &'a str,
    pub(crate) options: &'a Options,
    /// The names of the source's series.
    pub(crate) known_series: &'a [String],
    /// Whether the source has had a pass.
    pub(crate) is_stored: bool,
    /// Whether the options' zone was given for this very file, and is not only remembered.
    pub(crate) is_zone_given: bool,
    pub(crate) default_zone: Option<Zone>,
    /// Takes the share of the work that is done.
    pub(crate) progress: &'a dyn Fn(f64),
}

/// Fills in `parsed` from the rows of `table`, and adds to `memory` what they show.
pub(crate) fn read(
    table: &mut dyn Table,
    layout: &Layout,
    context: &Context<'_>,
    memory: &mut Memory,
    parsed: &mut Parsed,
    notes: &mut Notes,
) -> Result<()> {
    let (form, options) = Form::of(layout, context, notes);
    let context = &Context { options: &options, ..*context };
    let Context { options, progress, .. } = context;
    let vendor = Vendor::of(layout);
    notes.found("convention", vendor.name, vendor.known_by.0);
    let time = TimeColumns::new(layout, options, vendor, notes)?;
    let marks = Marks::new(&layout.columns, options, vendor)?;
    let mut sites = SiteColumns::new(&layout.columns, options, vendor, notes)?;
    sites.by_frequency = frequencies::are_parted(memory);
    let chooser = Chooser::new(layout, &time, &sites, context, vendor, form);
    let mut ending = Ending::new(table.unended_line());
    let columns = layout.columns.clone();
    let bad_rows = BadRows::new(options.skip_bad_rows);
    let mut body =
        Body { table, layout, time: &time, sites: &sites.columns, vendor, columns, bad_rows };
    let questions =
        Questions { chooser: &chooser, time: &time, vendor, context, memory: memory.clone() };

    let mut survey = Survey::default();
    let mut uncounted = 0;
    let mut last_time = String::new();
    body.walk(&|done| progress(done * 0.4), notes, |row, stamp, columns| {
        survey.observe(row, stamp, columns, &time, &marks);
        ending.observe(row);
        if form.is_wide_export() {
            survey.has_replicates |= row.get(0) == last_time;
            row.get(0).clone_into(&mut last_time);
        }
        uncounted += columns.names().len();
        if uncounted > CELLS_BETWEEN_COUNTS {
            uncounted = 0;
            chooser.check_size_so_far(columns, &survey)?;
        }
        Ok(())
    })
    .map_err(|error| questions.add_to_early(error, &survey))?;
    body.bad_rows.report(survey.rows, notes)?;
    let scheme = match time.given_scheme() {
        Some(scheme) => Ok(scheme),
        None => survey.times.decide(time.captioned_order(), memory.date_order, notes),
    };
    let scheme = scheme.map_err(|error| questions::with_skipping(error, &mut body));
    let with_the_rest = |error| questions.add_to(error, &body.columns, &survey);
    let scheme = scheme.map_err(with_the_rest)?;
    let mut selection =
        Selection::new(&chooser, &body.columns, &survey, notes).map_err(with_the_rest)?;
    selection.sites.by_frequency =
        frequencies::decide(&time, &survey.times, scheme, memory, notes)?;
    memory.units = units::check(&selection.values, layout, &memory.units, notes)?;
    for value in &mut selection.values {
        value.stated_unit = units::of(value, &body.columns, &memory.units);
    }
    if !memory.options.value.is_empty() {
        selection.note_left_out(&mut memory.left_out, notes);
    }
    // Where the rows name their own sites, one station's file cannot overwrite another's.
    if sites.columns.is_empty() {
        parsed.objections = origin::check(layout, &mut memory.origin);
    }
    zoning::check_times(&time, scheme, context, memory, notes)?;
    let first_clock = survey.times.first_clock(scheme);
    let (zone, reason) = zoning::decide(&time, first_clock, vendor, context, memory, notes)
        .map_err(with_the_rest)?;

    let columns = body.columns.clone();
    let times = extract::Times { columns: &time, scheme, zone };
    let mut extraction = Extraction::new(context, &selection, &marks, &columns, times, &ending);
    // The first walk has noted all that a walk finds.
    body.walk(&|done| progress(0.4 + done * 0.6), &mut Notes::default(), |row, stamp, _| {
        extraction.take(row, stamp, || crate::layout::unreadable_time(row, layout, &time))
    })?;
    if first_clock.is_some() || extraction.has_days {
        notes.found("zone", zone.to_string(), reason);
    } else {
        notes.found("zone", "each time's own", "every time states it");
    }
    extraction.sites.remember(&mut memory.subjects)?;
    let hints = duplicates::Hints {
        ignores_summer_time: first_clock.is_some() && zone == Zone::UTC,
        site_flags: Some(&selection.keys.likely)
            .filter(|keys| !keys.is_empty())
            .map(|keys| sites.flags_with(keys, &columns)),
    };
    extraction.finish(&hints, &body.bad_rows.lines, parsed, notes)?;
    let shown = Scheme::order(scheme)
        .filter(|&order| survey.times.shows(order) || time.captioned_order() == Some(order));
    memory.date_order = shown.or(memory.date_order);
    Ok(())
}
