//! The last stage. The rows are read twice: a survey decides what only all of them can show, and
//! then the readings are taken.
//!
//! A large table is surveyed on a second thread. Meanwhile its readings are taken by what its first rows suggest,
//! and they are kept if the survey bears that out.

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
mod stages;
mod survey;
mod suspicion;
mod units;
mod zoning;

use std::{
    cell::{Cell, OnceCell},
    panic::resume_unwind,
    thread,
};

use thalweg_wire::limits::MAX_PASS_READINGS;

use self::{
    choose::Chooser,
    form::Form,
    marks::Marks,
    questions::Questions,
    sites::SiteColumns,
    stages::{Decisions, Stages},
};
pub(crate) use self::{
    ending::OpenCell,
    gaps::Gaps,
    markers::LoneMarkers,
    origin::Origin,
    sites::Subjects,
    suspicion::{Signs, Suspicion},
    units::Units,
};
use crate::{
    Error, Options, Parsed, Zone,
    error::Result,
    layout::Layout,
    memory::Memory,
    notes::Notes,
    table::Table,
    time::{Scheme, TimeColumns, check_calendar},
    vendor::Vendor,
};

/// A table with fewer cells is not worth a thread.
const LARGE_CELLS: u64 = 100_000;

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
}

/// Fills in `parsed` from the rows of `table`, and adds to `memory` what they show. `progress` takes the share
/// of the work that is done.
pub(crate) fn read(
    table: &mut dyn Table,
    layout: &Layout,
    context: &Context<'_>,
    progress: &dyn Fn(f64),
    memory: &mut Memory,
    parsed: &mut Parsed,
    notes: &mut Notes,
) -> Result<()> {
    let (form, options) = Form::of(layout, context, notes);
    let context = &Context { options: &options, ..*context };
    let options = context.options;
    let vendor = Vendor::of(layout);
    notes.found("convention", vendor.name, vendor.known_by.0);
    let time = TimeColumns::new(layout, options, vendor, notes)?;
    let marks = Marks::new(&layout.columns, options, vendor)?;
    let mut sites = SiteColumns::new(&layout.columns, options, vendor, notes)?;
    sites.by_frequency = frequencies::are_parted(memory);
    let chooser = Chooser::new(layout, &time, &sites, context, vendor, form);
    let questions =
        Questions { chooser: &chooser, time: &time, vendor, context, memory: memory.clone() };
    let stages = Stages {
        layout,
        context,
        form,
        vendor,
        time: &time,
        marks: &marks,
        sites: &sites.columns,
        chooser: &chooser,
    };
    // After a wrong guess the work begins again, and the share must not go back.
    let most = Cell::new(0.0);
    let progress = |done: f64| progress(most.replace(done.max(most.get())).max(done));

    // A table that may be over the limit is left to the survey, which refuses it without filling the memory.
    let cells = table.lines().saturating_mul(layout.columns.names().len() as u64);
    let twin =
        (LARGE_CELLS..=MAX_PASS_READINGS as u64).contains(&cells).then(|| table.twin()).flatten();
    let guess = OnceCell::new();
    let (mut surveyed, early) = match twin {
        None => (stages.survey(table, &|done| progress(done * 0.4), notes), None),
        Some(mut twin) => thread::scope(|scope| {
            let surveying = thread::Builder::new()
                .spawn_scoped(scope, || stages.survey(&mut *twin, &|_| {}, notes))?;
            let guessed =
                stages.guess(table, memory).map(|decisions| guess.get_or_init(|| decisions));
            let early = guessed.and_then(|guessed| stages.extract(table, guessed, &progress).ok());
            surveying
                .join()
                .map(|surveyed| Ok::<_, Error>((surveyed, early)))
                .unwrap_or_else(|panic| resume_unwind(panic))
        })?,
    };
    let (outcome, survey) = (std::mem::replace(&mut surveyed.outcome, Ok(())), &surveyed.survey);
    outcome.map_err(|error| questions.add_to_early(error, survey))?;
    surveyed.bad_rows.report(survey.rows, notes)?;
    let with_the_rest = |error| questions.add_to(error, &surveyed.columns, survey);
    let scheme = stages.scheme(survey, memory, notes).map_err(|error| {
        with_the_rest(questions::with_skipping(error, &mut stages.body(table, &surveyed.columns)))
    })?;
    let decisions = stages.decide(&surveyed, scheme, &with_the_rest, memory, notes)?;
    // Where the rows name their own sites, one station's file cannot overwrite another's.
    if sites.columns.is_empty() {
        parsed.objections = origin::check(layout, &mut memory.origin);
    }

    let (extraction, skipped_lines) =
        match early.filter(|_| guess.get().is_some_and(|guess| guess.agree_with(&decisions))) {
            Some(extracted) => extracted,
            None => stages.extract(table, &decisions, &|done| progress(0.4 + done * 0.6))?,
        };
    let (Decisions { columns, selection, zone, .. }, first_clock) =
        (&decisions, survey.times.first_clock(scheme));
    if first_clock.is_some() || extraction.has_days {
        notes.found("zone", zone.to_string(), decisions.zone_reason);
    } else {
        notes.found("zone", "each time's own", "every time states it");
    }
    extraction.sites.remember(&mut memory.subjects)?;
    let coordinates = if sites.is_complete { Origin::new() } else { origin::coordinates(layout) };
    let coordinates = coordinates.iter().map(|(name, text)| (&**name, &**text));
    let changed_sign =
        suspicion::first_change(extraction.sites.constants().chain(coordinates), &mut memory.signs);
    let hints = duplicates::Hints {
        ignores_summer_time: first_clock.is_some() && *zone == Zone::UTC,
        site_flags: Some(&selection.keys.likely)
            .filter(|keys| !keys.is_empty())
            .map(|keys| sites.flags_with(keys, columns)),
    };
    extraction.finish(&hints, &skipped_lines, parsed, notes)?;
    if let Some(bounds) = parsed.bounds {
        check_calendar(bounds, &time, notes)?;
        if let Some(line) = first_clock {
            zoning::check_standard_time(
                &time,
                *zone,
                line,
                bounds.map(|(instant, _)| instant),
                notes,
            )?;
        }
    }
    parsed.suspicion = changed_sign
        .and_then(|change| Suspicion::new(change, &parsed.series, context.known_series));
    let shown = Scheme::order(scheme)
        .filter(|&order| survey.times.shows(order) || time.captioned_order() == Some(order));
    memory.date_order = shown.or(memory.date_order);
    Ok(())
}
