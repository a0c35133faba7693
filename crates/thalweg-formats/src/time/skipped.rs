//! Rows in the hour that clocks skip when they go forward.
//!
//! Some meters label the hour after the change, or the one before it, as the skipped one. A logger
//! that ignores summer time has such rows too, but it also has the hours on both sides, so its rows
//! cannot be evenly spaced in the zone.

use chrono::{DateTime, Utc};

use super::Zone;
use crate::{Error, error::Result, table::Row};

type Instant = DateTime<Utc>;

/// A run of one site's rows in a skipped hour, each with the instants that it may mean.
pub(crate) struct Skipped {
    /// The time of the row above them.
    above: Option<Instant>,
    rows: Vec<(Row, [Instant; 2])>,
}

impl Skipped {
    pub(crate) fn after(above: Option<Instant>) -> Self {
        Self { above, rows: Vec::new() }
    }

    pub(crate) fn push(&mut self, row: &Row, instants: [Instant; 2]) {
        self.rows.push((row.clone(), instants));
    }

    /// The rows with their instants, given the time of the row `below` them.
    pub(crate) fn place(self, below: Option<Instant>, zone: Zone) -> Result<Vec<(Row, Instant)>> {
        let is_even = |&which: &usize| {
            let Some((above, below)) = self.above.zip(below) else { return false };
            let own = self.rows.iter().map(|(_, instants)| instants[which]);
            let times: Vec<_> = [above].into_iter().chain(own).chain([below]).collect();
            let step = times[1] - above;
            !step.is_zero() && times.windows(2).all(|pair| pair[1] - pair[0] == step)
        };
        let Some(which) = (0..2).find(is_even) else {
            let Some((row, [by_winter, by_summer])) = self.rows.first() else { return Ok(vec![]) };
            let winter = zone.offset_at(*by_summer);
            let summer = zone.offset_at(*by_winter);
            let problem = format!(
                "the clocks of {zone} skipped this time. If the other rows follow summer time, take this \
                 one out; for a logger that keeps one offset all year, give --zone={winter} if that is winter time, or --zone={summer}"
            );
            return Err(Error::at(row.line, problem));
        };
        Ok(self.rows.into_iter().map(|(row, instants)| (row, instants[which])).collect())
    }
}
