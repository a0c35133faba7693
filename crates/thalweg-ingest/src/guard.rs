use serde::{Deserialize, Serialize};

use crate::{
    Counts, Error,
    plan::Plan,
    report::{grouped, readings},
};

/// Reasons beyond this many are counted, not listed.
const MAX_REASONS: usize = 10;

/// How much a series may lose in one pass.
///
/// A pass is refused whole if a series would lose both more than `max_loss` of its readings
/// in the window and at least `min_loss` of them. It is also refused, whatever these settings, if
/// nothing is sent for a window that holds readings, since that is what a broken decoder sends.
///
/// There is no guard on changed values: real sources revise years of them at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Guard {
    /// 15 by default.
    pub max_loss: f64,
    /// 5 by default.
    pub min_loss: u64,
}

impl Default for Guard {
    fn default() -> Self {
        Self::new(15.0, 5)
    }
}

impl Guard {
    /// A guard with these settings.
    pub fn new(max_loss: f64, min_loss: u64) -> Self {
        Self { max_loss, min_loss }
    }

    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<(), Error> {
        if (0.0..=100.0).contains(&self.max_loss) {
            return Ok(());
        }
        let (what, range) = ("the most that a series may lose", "from 0 to 100 percent");
        Err(Error::BadSetting { what, range, value: self.max_loss })
    }

    /// Why a pass must be refused, if it must. `absent` are the plans for the series that it lacks,
    /// out of `held` series that have readings.
    pub(crate) fn reasons(
        &self,
        sent: &[Plan<'_>],
        absent: &[Plan<'_>],
        held: usize,
    ) -> Vec<String> {
        let mut reasons = Vec::new();
        let lost: Vec<_> = absent.iter().map(|p| p.counts.withdrawn).filter(|&n| n > 0).collect();
        if !lost.is_empty() {
            reasons.push(format!(
                "{} of {} series {} absent: {}",
                grouped(lost.len() as u64),
                grouped(held.max(lost.len()) as u64),
                if lost.len() == 1 { "is" } else { "are" },
                readings(lost.iter().sum()),
            ));
        }
        let mut others = sent.iter().filter_map(|plan| self.reason(plan));
        reasons.extend(others.by_ref().take(MAX_REASONS));
        match others.count() {
            0 => {}
            more => reasons.push(format!("and so on for {} more series", grouped(more as u64))),
        }
        reasons
    }

    fn reason(&self, plan: &Plan<'_>) -> Option<String> {
        let name = &plan.payload.name;
        let counts @ Counts { withdrawn, .. } = plan.counts;
        let stored = counts.stored();
        if plan.payload.readings.is_empty() && stored > 0 {
            return Some(format!("{name} is empty where the store has {}", readings(stored)));
        }
        let too_many = withdrawn as f64 * 100.0 > self.max_loss * stored as f64;
        (too_many && withdrawn >= self.min_loss).then(|| {
            format!(
                "{name} would lose {} of its {} in the window, which is more than {}%",
                grouped(withdrawn),
                readings(stored),
                self.max_loss,
            )
        })
    }
}
