//! Placing each row at its instant.

use chrono::{Datelike, NaiveDateTime};

use super::{Cell, Extraction, Instant, OfSite, read_cell};
use crate::{
    Duplicates, Error,
    error::{Quoted, Result},
    table::Row,
    time::{Frequency, Local, Moment, Occurrences, Skipped, Stamp},
};

impl Extraction<'_> {
    #[inline]
    pub(in crate::readings) fn take(
        &mut self,
        row: &Row,
        stamp: Stamp,
        unreadable: impl FnOnce() -> Error,
    ) -> Result<()> {
        self.ending.observe(row);
        let moment = self.times.scheme.resolve(stamp).ok_or_else(unreadable)?;
        let (written, local) = match moment {
            Moment::Instant(instant) => (instant.naive_utc(), Local::Once(instant)),
            Moment::Local(time) => (time, self.times.zone.resolve(time, true)),
            Moment::Day(midnight) => {
                self.has_days = true;
                (midnight, self.times.zone.resolve(midnight, false))
            }
        };
        if (2050..=2068).contains(&written.year()) && matches!(stamp, Stamp::Calendar { .. }) {
            self.check_century(row, written)?;
        }
        if self.selection.sites.by_frequency {
            self.sites.frequency = Frequency::of(stamp).map(Frequency::name);
        }
        let site = self.sites.of(row)?;
        if site == self.by_site.len() {
            self.by_site.push(OfSite::default());
        }
        match local {
            Local::Once(time) => {
                if self.by_site[site].skipped.is_some() {
                    self.take_skipped(site, Some(time))?;
                }
                self.by_site[site].sequence.push(time);
                for labels in &mut self.sites.labels {
                    labels.observe(row, time);
                }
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
                self.kept_bytes.add("the rows in hours that come twice", row.bytes())?;
                self.deferred.entry((site, day)).or_default().push((row.clone(), [first, second]));
                Ok(())
            }
            Local::Skipped(by_winter, by_summer) => {
                self.defer_skipped(row, site, [by_winter, by_summer])
            }
            Local::Never => Err(Error::at(row.line, "the time is outside the years 1 to 9999")),
        }
    }

    /// Keeps a row in the hour that the clocks skip until the next shows what it means. A blank one
    /// only fills a table that has 24 hours in every day.
    #[cold]
    fn defer_skipped(&mut self, row: &Row, site: usize, instants: [Instant; 2]) -> Result<()> {
        let mut values = self.selection.values.iter().zip(&self.marks);
        if values.all(|(value, marks)| matches!(read_cell(row, value, marks), Cell::Missing)) {
            return Ok(());
        }
        self.kept_bytes.add("the rows in hours that the clocks skip", row.bytes())?;
        let own = &mut self.by_site[site];
        own.skipped.get_or_insert_with(|| Skipped::after(own.sequence.last())).push(row, instants);
        Ok(())
    }

    #[cold]
    fn take_skipped(&mut self, site: usize, next: Option<Instant>) -> Result<()> {
        let Some(skipped) = self.by_site[site].skipped.take() else { return Ok(()) };
        let mut placed = skipped.place(next, self.times.zone);
        if let (Err(Error::Line { problem, .. }), true) =
            (&mut placed, self.times.columns.ends_hour())
        {
            *problem += ". But if this day ends at hour 23, the file counts each day's hours, and no zone \
                         reads it right; give it a column of times in UTC";
        }
        for (row, time) in placed? {
            self.take_values(&row, site, time)?;
        }
        Ok(())
    }

    /// A year of two digits that would lie so far ahead is likelier to be of the last century.
    #[cold]
    fn check_century(&self, row: &Row, time: NaiveDateTime) -> Result<()> {
        let text = self.times.columns.text_of(row);
        // An offset or `24:00` can carry a time into the year beside the one that is written.
        let is_written = (-1..=1).any(|step| text.contains(&(time.year() + step).to_string()));
        if is_written || self.times.columns.has_pattern() {
            return Ok(());
        }
        let year = time.year();
        Err(Error::at(
            row.line,
            format!(
                "the year in {} may be {} or {year}; write the years with four digits, or for \
                 {year} give --time-format a pattern with %y",
                Quoted(&text),
                year - 100
            ),
        ))
    }

    /// Takes the rows in hours that come twice, now that the order of all rows is known.
    pub(super) fn take_deferred(&mut self) -> Result<()> {
        for site in 0..self.by_site.len() {
            self.take_skipped(site, None)?;
        }
        for ((site, _), rows) in std::mem::take(&mut self.deferred) {
            let line = rows[0].0.line;
            let zone = self.times.zone;
            let times: Vec<_> = rows.iter().map(|(_, [first, _])| *first).collect();
            let is_second = match (self.by_site[site].sequence.occurrences(&times), self.policy) {
                (Occurrences::Shown(is_second), _) => is_second,
                (Occurrences::Once, Duplicates::First) => vec![false; rows.len()],
                (Occurrences::Once, Duplicates::Last) => vec![true; rows.len()],
                (Occurrences::Once, _) => {
                    let problem = format!(
                        "this hour comes twice in {zone} but once in the file; give --duplicates \
                         first or --duplicates last to say which it is"
                    );
                    return Err(Error::at(line, problem));
                }
                (Occurrences::Unknown, _) => {
                    let problem = format!(
                        "this time comes twice in {zone}, and the order of the rows does not show \
                         which is meant"
                    );
                    return Err(Error::at(line, problem));
                }
            };
            for ((row, instants), is_second) in rows.iter().zip(is_second) {
                self.take_values(row, site, instants[usize::from(is_second)])?;
            }
        }
        Ok(())
    }
}
