//! Years, quarters and months in one column, and telling them from dates that were cut short.

use super::{Scheme, Stamp, date::Date};
use crate::{
    Error,
    error::{Quoted, Result},
};

/// How long a period is that a time names by leaving out its day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Frequency {
    Annual,
    Semiannual,
    Quarterly,
    Monthly,
}

impl Frequency {
    /// That of `stamp`, if its numbers are the digits of dates.
    #[inline]
    pub(crate) fn of(stamp: Stamp) -> Option<Self> {
        match stamp {
            Stamp::Calendar { date: Date::Period(_, frequency), .. } => Some(frequency),
            Stamp::Number { whole: 1000..10_000, .. } => Some(Self::Annual),
            Stamp::Number { whole: 100_000..1_000_000, .. } => Some(Self::Monthly),
            _ => None,
        }
    }

    /// Its level in the name of a series.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Annual => "annual",
            Self::Semiannual => "semiannual",
            Self::Quarterly => "quarterly",
            Self::Monthly => "monthly",
        }
    }
}

/// The frequencies that a column has.
#[derive(Default)]
pub(crate) struct Frequencies {
    /// The line and text of the first time of each.
    firsts: Vec<(Frequency, u64, String)>,
    /// The first line whose date is whole.
    first_whole: Option<u64>,
}

impl Frequencies {
    #[inline]
    pub(super) fn observe(&mut self, stamp: Stamp, line: u64, text: impl Fn() -> String) {
        match Frequency::of(stamp) {
            None => _ = self.first_whole.get_or_insert(line),
            Some(own) if self.firsts.iter().any(|(seen, ..)| *seen == own) => {}
            Some(own) => self.firsts.push((own, line, text())),
        }
    }

    /// Each frequency with its first line. Periods among whole dates are an error, unless the file
    /// `may_be_vague` about a date.
    pub(crate) fn found(
        &self,
        scheme: Scheme,
        may_be_vague: bool,
    ) -> Result<Vec<(Frequency, u64)>> {
        let are_counts = matches!(scheme, Scheme::Unix(_) | Scheme::Excel | Scheme::Excel1904);
        if are_counts || may_be_vague {
            return Ok(Vec::new());
        }
        if let Some(((_, line, text), whole)) = self.firsts.first().zip(self.first_whole) {
            let problem = format!(
                "the date {} has no day, though that on line {whole} has one, so it seems cut \
                 short; complete it, or take the row out",
                Quoted(text)
            );
            return Err(Error::at(*line, problem));
        }
        Ok(self.firsts.iter().map(|(frequency, line, _)| (*frequency, *line)).collect())
    }
}
