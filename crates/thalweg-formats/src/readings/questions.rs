//! Asking at once for all the options that a file needs, so that one more try is enough.

use super::{
    Context,
    choose::{Chooser, Selection},
    survey::Survey,
    zoning,
};
use crate::{
    Duplicates, Error,
    bad_rows::{self, BadRows},
    error::listed,
    layout::{Body, Columns},
    memory::Memory,
    notes::Notes,
    time::{Scheme, TimeColumns},
    vendor::Vendor,
};

/// What is needed to make each decision again, whatever came of the others.
pub(super) struct Questions<'a> {
    pub(super) chooser: &'a Chooser<'a>,
    pub(super) time: &'a TimeColumns,
    pub(super) vendor: &'a Vendor,
    pub(super) context: &'a Context<'a>,
    /// As it was before this file.
    pub(super) memory: Memory,
}

impl Questions<'_> {
    /// Adds to `error` whatever else would be asked once it is mended.
    pub(super) fn add_to(&self, error: Error, columns: &Columns, survey: &Survey) -> Error {
        let notes = &mut Notes::default();
        let scheme = match self.time.given_scheme() {
            Some(scheme) => Ok(scheme),
            None => survey.times.decide(self.time.captioned_order(), self.memory.date_order, notes),
        };
        let zone = self.zone(survey, *scheme.as_ref().unwrap_or(&Scheme::Evident));
        let series = match Selection::new(self.chooser, columns, survey, notes) {
            Ok(selection) => sites(&selection, columns),
            Err(error) => Some(error),
        };
        joined(error, [scheme.err(), series, zone])
    }

    /// The same where `error` cut the survey short. Later rows may yet show the order of dates and
    /// the decimal mark, but a time of day needs its zone whatever follows.
    pub(super) fn add_to_early(&self, error: Error, survey: &Survey) -> Error {
        joined(error, [self.zone(survey, Scheme::Evident)])
    }

    fn zone(&self, survey: &Survey, scheme: Scheme) -> Option<Error> {
        let first_clock = survey.times.first_clock(scheme);
        let memory = &mut self.memory.clone();
        let notes = &mut Notes::default();
        zoning::decide(self.time, first_clock, self.vendor, self.context, memory, notes).err()
    }
}

/// Names `--skip-bad-rows` in an error about a time, if that would leave out its row.
pub(super) fn with_skipping(error: Error, body: &mut Body<'_>) -> Error {
    let &Error::Line { line, .. } = &error else { return error };
    body.bad_rows = BadRows::new(true);
    let walked = body.walk(&|_| {}, &mut Notes::default(), |_, _, _| Ok(()));
    if walked.is_ok() && body.bad_rows.lines.contains(&line) {
        bad_rows::advised(error)
    } else {
        error
    }
}

/// What the first rows show of the sites that would be asked for.
fn sites(selection: &Selection, columns: &Columns) -> Option<Error> {
    let keys = &selection.keys;
    let problem = if keys.shares_instants && selection.duplicates == Duplicates::Error {
        format!(
            "rows share an instant; if they are of different sites, give {}",
            selection.sites.flags_with(&keys.likely, columns)
        )
    } else if !keys.varying.is_empty() {
        format!(
            "rows that differ in {} would feed the same series; give {} to part them",
            listed(keys.varying.iter().map(|&column| columns.name(column))),
            selection.sites.flags_with(&keys.varying, columns)
        )
    } else {
        return None;
    };
    Some(Error::File(problem))
}

fn joined(mut error: Error, others: impl IntoIterator<Item = Option<Error>>) -> Error {
    let first = error.to_string();
    let names_an_option = |text: &String| text.contains("give --");
    if let Error::Line { problem, .. } | Error::File(problem) = &mut error {
        let others = others.into_iter().flatten().map(|other| other.to_string());
        for other in others.filter(|other| !first.starts_with(other)).filter(names_an_option) {
            problem.extend([". Also, ", &other]);
        }
    }
    error
}
