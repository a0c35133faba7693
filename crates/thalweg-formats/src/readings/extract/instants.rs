//! Placing each row at its instant.

use chrono::{Datelike, NaiveDateTime};

use super::{Extraction, OfSite};
use crate::{
    Duplicates, Error,
    error::{Quoted, Result},
    table::Row,
    time::{Local, Moment, Occurrences, Stamp},
};

impl Extraction<'_> {
    #[inline]
    pub(in crate::readings) fn take(
        &mut self,
        row: &Row,
        stamp: Stamp,
        unreadable: impl FnOnce() -> Error,
    ) -> Result<()> {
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
        let site = self.sites.of(row)?;
        if site == self.by_site.len() {
            self.by_site.push(OfSite::default());
        }
        match local {
            Local::Once(time) => {
                self.by_site[site].sequence.push(time);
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
            Local::Never => Err(Error::at(
                row.line,
                format!(
                    "the clocks of {} skipped this time; for a logger that keeps one offset all \
                     year, give that as --zone",
                    self.times.zone
                ),
            )),
        }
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
