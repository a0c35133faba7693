//! Times that a spreadsheet has filled down. Its step is rounded, so 00:15 comes out as
//! 00:14:59.995, and the error grows with each row.

use super::{Stamp, date::Date};

const SECOND: i64 = 1_000_000;
/// The most that one row adds to the error, in microseconds.
const MAX_SLIP: i64 = 20_000;

/// Follows the error from row to row.
#[derive(Clone, Copy, Default)]
pub(super) struct Drift {
    error: i64,
    /// The last row's date and time of day, with the error taken out.
    last: Option<(Date, i64)>,
}

impl Drift {
    /// Takes the error out of `stamp`, and says whether it had one. `None` means that the times are
    /// not whole seconds after all.
    pub(super) fn correct(&mut self, stamp: &mut Stamp) -> Option<bool> {
        let Stamp::Calendar { date, clock: Some(clock), .. } = stamp else { return Some(false) };
        let whole = |micros: i64| {
            let nearest = (micros + SECOND / 2).div_euclid(SECOND) * SECOND;
            ((micros - nearest).abs() <= MAX_SLIP).then_some(nearest)
        };
        // A time that is typed in starts afresh, and is likely a whole minute.
        let readings = [whole(*clock - self.error), whole(*clock)];
        let meant =
            readings.into_iter().flatten().min_by_key(|meant| meant % (60 * SECOND) != 0)?;
        let error = *clock - meant;
        if self.last == Some((*date, meant)) && error != self.error {
            return None;
        }
        *self = Self { error, last: Some((*date, meant)) };
        *clock = meant;
        Some(error != 0)
    }
}
