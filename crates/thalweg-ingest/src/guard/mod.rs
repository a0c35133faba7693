//! What makes a pass look like a mistake. Nothing here does I/O.

pub(crate) mod loss;
pub(crate) mod values;

use serde::{Deserialize, Serialize};

use crate::{Error, report::grouped};

/// Reasons of one kind beyond this many are counted, not listed.
const MAX_REASONS: usize = 10;
const USUAL_MAX_LOSS: f64 = 15.0;

/// How much a pass may change before it is refused whole. What is not set is as the source
/// [remembers](crate::Operation::SetGuard), or else the default.
///
/// Whatever these settings, a pass is refused if nothing is sent for a window that holds readings, since
/// that is what a broken decoder sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Guard {
    /// The percentage of their readings in the window that one series, or all together, may lose. 15 by
    /// default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_loss: Option<f64>,
    /// A loss of fewer readings than this is always allowed. 5 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_loss: Option<u64>,
    /// The hours that a run of lost readings may span. 24 by default, and any number if `max_loss` is above
    /// its default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_gap: Option<f64>,
    /// Whether to refuse values that move far beyond their series' scale, change places, or only go back
    /// to what they were. True by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard_values: Option<bool>,
    /// Whether passes only add and change, as when each is one batch of a laboratory's results. The source
    /// remembers this from a pass that sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub never_withdraw: Option<bool>,
}

impl Guard {
    /// A guard with these settings.
    pub fn new(max_loss: f64, min_loss: u64) -> Self {
        Self { max_loss: Some(max_loss), min_loss: Some(min_loss), ..Self::default() }
    }

    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<(), Error> {
        if !(0.0..=100.0).contains(&self.loss_percent()) {
            let (what, range) = ("the most that a series may lose", "from 0 to 100 percent");
            return Err(Error::BadSetting { what, range, value: self.loss_percent() });
        }
        if let Some(value) = self.max_gap.filter(|hours| !(0.0..f64::INFINITY).contains(hours)) {
            let (what, range) = ("the longest gap", "a number of hours");
            return Err(Error::BadSetting { what, range, value });
        }
        Ok(())
    }

    /// These settings, with `others` filling in those that are not set.
    #[must_use]
    pub fn over(self, others: Self) -> Self {
        Self {
            max_loss: self.max_loss.or(others.max_loss),
            min_loss: self.min_loss.or(others.min_loss),
            max_gap: self.max_gap.or(others.max_gap),
            guard_values: self.guard_values.or(others.guard_values),
            never_withdraw: self.never_withdraw.or(others.never_withdraw),
        }
    }

    /// Whether these settings would let through what the `remembered` ones stop, or change what a pass means.
    #[doc(hidden)]
    pub fn loosens(self, remembered: Self) -> bool {
        let own = self.over(remembered);
        own.loss_percent() > remembered.loss_percent()
            || own.least_loss() > remembered.least_loss()
            || own.gap_hours() > remembered.gap_hours()
            || remembered.checks_values() && !own.checks_values()
            || own.withdraws() != remembered.withdraws()
    }

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn checks_values(self) -> bool {
        self.guard_values.unwrap_or(true)
    }

    pub(crate) fn withdraws(self) -> bool {
        self.never_withdraw != Some(true)
    }

    fn loss_percent(self) -> f64 {
        self.max_loss.unwrap_or(USUAL_MAX_LOSS)
    }

    fn least_loss(self) -> u64 {
        self.min_loss.unwrap_or(5)
    }

    fn gap_hours(self) -> f64 {
        let usual = if self.loss_percent() > USUAL_MAX_LOSS { f64::INFINITY } else { 24.0 };
        self.max_gap.unwrap_or(usual)
    }
}

/// The first few of a reason for each series, and a count of the rest.
pub(crate) fn first_few(mut all: impl Iterator<Item = String>) -> Vec<String> {
    let mut listed: Vec<_> = all.by_ref().take(MAX_REASONS).collect();
    match all.count() {
        0 => {}
        more => listed.push(format!("and so on for {} more series", grouped(more as u64))),
    }
    listed
}
