//! The last stage. The rows are read twice: a survey decides what only all of them can show, and
//! then the readings are taken.

mod choose;
mod duplicates;
mod ending;
mod extract;
mod marks;
mod oddities;
mod shapes;
mod survey;
mod units;

use chrono::Datelike;

pub(crate) use self::units::Units;
use self::{choose::Selection, ending::Ending, extract::Extraction, marks::Marks, survey::Survey};
use crate::{
    DateOrder, Options, Parsed, Zone,
    error::Result,
    layout::{Body, Layout},
    notes::Notes,
    table::Table,
    time::{Scheme, TimeColumns},
    vendor::Vendor,
};

/// What is known before a file is opened.
pub(crate) struct Context<'a> {
    pub(crate) source: &'a str,
    pub(crate) options: &'a Options,
    /// The names of the source's series.
    pub(crate) known_series: &'a [String],
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) units: &'a Units,
    /// Takes the share of the work that is done.
    pub(crate) progress: &'a dyn Fn(f64),
}

/// Fills in `parsed` from the rows of `table`. Returns the order of dates if they showed one, and
/// the units to remember.
pub(crate) fn read(
    table: &mut dyn Table,
    layout: &Layout,
    context: &Context<'_>,
    parsed: &mut Parsed,
    notes: &mut Notes,
) -> Result<(Option<DateOrder>, Units)> {
    let Context { options, progress, .. } = context;
    let vendor = Vendor::of(layout);
    notes.found("convention", vendor.name, vendor.known_by.0);
    let time = TimeColumns::new(layout, options, vendor, notes)?;
    let marks = Marks::new(&layout.columns, options, vendor)?;
    let site = choose::site(&layout.columns, options, vendor, notes)?;
    let mut body =
        Body { table, layout, time: &time, site, vendor, columns: layout.columns.clone() };

    let (mut survey, mut ending) = (Survey::default(), Ending::default());
    body.walk(&|done| progress(done * 0.4), notes, |row, stamp, columns| {
        survey.observe(row, stamp, columns, &time, &marks);
        ending.observe(row);
        Ok(())
    })?;
    ending.report(notes);
    let scheme = match time.given_scheme() {
        Some(scheme) => scheme,
        None => survey.times.decide(time.captioned_order(), context.date_order, notes)?,
    };
    let selection = Selection::new(&body, &survey, context, vendor, notes)?;
    let units = units::check(&selection.values, context.units, notes)?;
    let (zone, reason) = zone(&time, options, vendor, notes);

    let mut extraction = Extraction::new(
        context,
        &selection,
        &marks,
        &body.columns,
        scheme,
        zone.unwrap_or(Zone::UTC),
    );
    // The first walk has noted all that a walk finds.
    body.walk(&|done| progress(0.4 + done * 0.6), &mut Notes::default(), |row, stamp, _| {
        extraction.take(row, stamp, || crate::layout::unreadable_time(row, layout, &time))
    })?;
    let hints = duplicates::Hints {
        lacks_zone: zone.is_none() && extraction.has_local_times,
        site_column: selection.likely_site.as_deref(),
    };
    match (extraction.has_local_times || extraction.has_days, zone) {
        (false, _) => notes.found("zone", "each time's own", "every time states it"),
        (true, zone) => notes.found("zone", zone.unwrap_or(Zone::UTC).to_string(), reason),
    }
    if hints.lacks_zone {
        notes.warn("the file states no zone, so its times are taken as UTC; --zone gives another");
    }
    extraction.finish(&hints, parsed, notes)?;
    if parsed.span().is_some_and(|span| {
        (1969..2000).contains(&span.from.year()) && (2050..2069).contains(&span.to.year())
    }) {
        notes.warn(
            "the times run from the 1900s to after 2050; note that years of two digits mean 1969 \
             to 2068",
        );
    }
    let order = Scheme::order(scheme)
        .filter(|&order| survey.times.shows(order) || time.captioned_order() == Some(order));
    Ok((order, units))
}

/// The zone of times that do not state their own, if anything gives it, and what does.
fn zone(
    time: &TimeColumns,
    options: &Options,
    vendor: &Vendor,
    notes: &mut Notes,
) -> (Option<Zone>, &'static str) {
    match (time.captioned_zone(), options.zone) {
        (Some(stated), given) => {
            if let Some(given) = given.filter(|given| *given != stated) {
                notes.warn(format!(
                    "the header gives the zone as {stated}, so --zone {given} is not used"
                ));
            }
            (Some(stated), "the header says so")
        }
        (None, Some(given)) => (Some(given), "--zone"),
        _ if vendor.is_utc => (Some(Zone::UTC), "the convention"),
        _ => (None, "nothing gives another"),
    }
}
