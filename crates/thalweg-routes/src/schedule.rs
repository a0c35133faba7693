use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;

/// When a [scheduled](crate::Route::scheduled) route has a tick. Running one needs the feature `cron`.
///
/// - Each tick is published once, however many routers run.
/// - Of the ticks that pass while none runs, only the latest is published, when one next does.
/// - A job at a fixed time of day runs once on a day when the clocks change: at the end of a gap that
///   swallows its time, and at the first of two. One with `*` or a step in its hours or minutes keeps
///   to real time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Schedule {
    /// A cron expression of five fields, or of six with the seconds first, or one such as `@daily`.
    pub cron: String,
    /// The zone whose clocks it goes by, such as `Europe/Berlin` or `UTC`.
    pub zone: String,
    /// The body of each unit. By default it is `{"schedule": name, "at": the tick's time}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Value>,
}

impl Schedule {
    /// A schedule with the default payload.
    pub fn new(cron: impl Into<String>, zone: impl Into<String>) -> Self {
        Self { cron: cron.into(), zone: zone.into(), payload: None }
    }

    /// The first tick after a time, both in Unix seconds. It fails if there is none, or if the expression
    /// or the zone cannot be read.
    pub fn next_after(&self, seconds: i64) -> Result<i64, Error> {
        self.find(seconds, Direction::After).map(|(tick, _)| tick)
    }

    /// A tick in Unix seconds, and in RFC 3339.
    #[cfg(feature = "cron")]
    pub(crate) fn find(&self, seconds: i64, direction: Direction) -> Result<(i64, String), Error> {
        use croner::parser::{CronParser, FixedTimeRule};

        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(&self.cron).map_err(|_| {
            self.unusable("it is not a cron expression such as \"30 6 * * 1-5\": minute, hour, day, month and weekday")
        })?;
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&self.zone);
        let zone = zone.map_err(|_| {
            self.unusable(format_args!(
                "{:?} is no known zone, as Europe/Berlin and UTC are",
                self.zone
            ))
        })?;
        let time = jiff::Timestamp::from_second(seconds).map_err(|error| self.unusable(error))?;
        let time = time.to_zoned_datetime(zone);
        let found = match direction {
            Direction::After => cron.find_next_occurrence(&time, false),
            Direction::UpTo => cron.find_previous_occurrence(&time, true),
        };
        let tick = found.map_err(|_| self.unusable("no time fits it"))?.timestamp();
        Ok((tick.as_second(), tick.to_string()))
    }

    #[cfg(not(feature = "cron"))]
    pub(crate) fn find(&self, _: i64, _: Direction) -> Result<(i64, String), Error> {
        Err(self.unusable("this program was built without the feature `cron`"))
    }

    fn unusable(&self, cause: impl std::fmt::Display) -> Error {
        thalweg_wire::Error::Rejected(format!("the schedule {:?}: {cause}", self.cron)).into()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    After,
    UpTo,
}
