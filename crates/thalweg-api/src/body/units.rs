//! Looking at a feed's units, and steering it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thalweg_feed::{Push, Selection, UnitInfo, UnitStatus};
use thalweg_wire::limits;

use super::{UnitBody, millis};
use crate::{Code, Problem};

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct UnitsQuery {
    pub feed: String,
    /// The one unit with this number.
    pub number: Option<i64>,
    /// Or the first with this status: `ready`, `delayed`, `blocked`, `in_flight` or `dead`.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub status: Option<UnitStatus>,
    /// 100 by default, and at most 1,000.
    pub limit: Option<usize>,
}

impl UnitsQuery {
    pub fn new(feed: &str, which: Selection) -> Self {
        let (number, status, limit) = match which {
            Selection::Number(number) => (Some(number), None, None),
            Selection::First(limit, status) => (None, Some(status), Some(limit)),
        };
        Self { feed: feed.to_owned(), number, status, limit }
    }

    pub fn selection(&self) -> Result<Selection, Problem> {
        match (self.number, self.status) {
            (Some(number), None) => Ok(Selection::Number(number)),
            (None, Some(status)) => Ok(Selection::First(self.limit.unwrap_or(100), status)),
            _ => Err(Problem::new(Code::Invalid, "give either number or status")),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = UnitInfo))]
pub struct UnitInfoBody {
    pub number: i64,
    pub status: UnitStatus,
    pub unit: UnitBody,
    /// How many attempts it has begun.
    pub attempts: u32,
    /// How long until its delay or its lease ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_in_ms: Option<u64>,
}

impl From<UnitInfo> for UnitInfoBody {
    fn from(
        UnitInfo { number, unit, status, key, priority, attempts, due_in, .. }: UnitInfo,
    ) -> Self {
        let unit = UnitBody { key, priority: Some(priority), ..unit.into() };
        Self { number, status, unit, attempts, due_in_ms: due_in.map(millis) }
    }
}

impl TryFrom<UnitInfoBody> for UnitInfo {
    type Error = Problem;

    fn try_from(body: UnitInfoBody) -> Result<Self, Problem> {
        let Push { unit, key, priority, .. } = body.unit.try_into()?;
        let mut info = Self::new(body.number, unit, body.status);
        info.key = key;
        info.priority = priority;
        info.attempts = body.attempts;
        info.due_in = body.due_in_ms.map(Duration::from_millis);
        Ok(info)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Cancellation {
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_BATCH_ITEMS }, _, _>")]
    pub numbers: Vec<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Pause {
    pub is_paused: bool,
}
