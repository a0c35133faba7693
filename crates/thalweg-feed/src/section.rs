use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Feed, STOP_RESERVE};

/// The settings of one pipeline and its feed. It is meant to be a section of a configuration file,
/// where only `backend` is required and durations are written like `30s`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FeedSection {
    /// The key of the backend that the pipeline expects, such as `sqlite`.
    pub backend: String,
    /// How many attempts a unit gets before it is buried. 10 by default.
    #[serde(default = "number::<10, _>")]
    pub attempt_cap: u32,
    /// How long a worker may be silent before its units go to another. 30 s by default.
    #[serde(default = "millis::<30_000>", with = "humantime_serde")]
    pub lease: Duration,
    /// The most units that a worker holds: buffered, running or awaiting a commit. 64 by default,
    /// which then grows to fit `concurrency` and `prefetch`.
    #[serde(default = "number::<USUAL_MAX_HELD, _>")]
    pub max_held: usize,
    /// The most handlers that run at once. 8 by default.
    #[serde(default = "number::<8, _>")]
    pub concurrency: usize,
    /// How many units a pipeline claims before it can begin them. That saves round trips if they are very
    /// quick. No other worker can have them meanwhile, no priority passes them, and a crash costs each an
    /// attempt. None by default.
    #[serde(default)]
    pub prefetch: usize,
    /// Whether a unit that fails for the last time gives up its key, so that the later units of that key go
    /// on without it. Off by default.
    #[serde(default)]
    pub skip_dead_letters: bool,
    /// The delay after a first failure. It doubles with each, and is cut at random by up to a
    /// half. 1 s by default.
    #[serde(default = "millis::<1000>", with = "humantime_serde")]
    pub backoff: Duration,
    /// Where the doubling ends, unless `backoff` is longer. 10 minutes by default.
    #[serde(default = "millis::<600_000>", with = "humantime_serde")]
    pub max_backoff: Duration,
    /// How long a handler or a commit may run before it counts as failed. No limit by default.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "humantime_serde")]
    pub handler_timeout: Option<Duration>,
    /// How long a result waits for others to share its commit. 100 ms by default.
    #[serde(default = "millis::<100>", with = "humantime_serde")]
    pub commit_interval: Duration,
    /// How long a graceful stop may take. 25 s by default.
    #[serde(default = "millis::<25_000>", with = "humantime_serde")]
    pub drain_timeout: Duration,
    /// Whether a backend's metrics also name the part of it that they are about. Off by default.
    #[serde(default)]
    pub per_partition_detail: bool,
}

/// A setting with which a pipeline or a pump will not start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{setting} {problem}")]
#[non_exhaustive]
pub struct SettingError {
    /// The field of the [`FeedSection`].
    pub setting: &'static str,
    /// What is wrong with it.
    pub problem: String,
}

const USUAL_MAX_HELD: u8 = 64;

/// Bounds every duration, so that adding one to a time cannot overflow.
const YEAR: Duration = Duration::from_hours(24 * 365);

impl FeedSection {
    /// The defaults, for the backend with this key.
    pub fn new(backend: impl Into<String>) -> Self {
        let backend = serde::de::value::MapDeserializer::<_, serde::de::value::Error>::new(
            [("backend", backend.into())].into_iter(),
        );
        Self::deserialize(backend).expect("every other field has a default")
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn most_held(&self) -> usize {
        match self.max_held == usize::from(USUAL_MAX_HELD) {
            true => self.max_held.max(self.concurrency.saturating_add(self.prefetch)),
            false => self.max_held,
        }
    }

    /// Checks the settings on their own.
    pub fn check(&self) -> Result<(), SettingError> {
        let counts = [
            ("attempt_cap", self.attempt_cap as usize),
            ("max_held", self.max_held),
            ("concurrency", self.concurrency),
        ];
        if let Some((setting, _)) = counts.into_iter().find(|(_, count)| *count == 0) {
            return Err(SettingError { setting, problem: "must be at least 1".into() });
        }
        let durations = [
            ("lease", self.lease, Duration::from_millis(30)),
            ("backoff", self.backoff, Duration::ZERO),
            ("max_backoff", self.max_backoff, Duration::ZERO),
            ("handler_timeout", self.handler_timeout.unwrap_or(YEAR), Duration::from_millis(1)),
            ("commit_interval", self.commit_interval, Duration::ZERO),
            ("drain_timeout", self.drain_timeout, Duration::ZERO),
        ];
        match durations.into_iter().find(|(_, value, least)| !(*least..=YEAR).contains(value)) {
            Some((setting, value, least)) => Err(SettingError {
                setting,
                problem: format!("is {value:?}, and must be from {least:?} to a year"),
            }),
            None => Ok(()),
        }
    }

    /// Checks the settings, and that they suit `feed`.
    pub fn check_for(&self, feed: &dyn Feed) -> Result<(), SettingError> {
        self.check()?;
        if self.backend != feed.backend() {
            let problem = format!("is {:?}, but the feed's is {:?}", self.backend, feed.backend());
            return Err(SettingError { setting: "backend", problem });
        }
        if let Some(setting) = feed.section().and_then(|own| self.first_difference(&own)) {
            let problem = "is not what the feed was made with; give both one section".to_owned();
            return Err(SettingError { setting, problem });
        }
        if feed.hands_back() && self.drain_timeout <= STOP_RESERVE {
            let problem = format!(
                "is {:?}, and must be longer than the {STOP_RESERVE:?} that a stop keeps for \
                 handing back",
                self.drain_timeout
            );
            return Err(SettingError { setting: "drain_timeout", problem });
        }
        Ok(())
    }

    /// Among the settings that only a backend can apply.
    fn first_difference(&self, other: &Self) -> Option<&'static str> {
        let agreements = [
            ("attempt_cap", self.attempt_cap == other.attempt_cap),
            ("lease", self.lease == other.lease),
            ("backoff", self.backoff == other.backoff),
            ("max_backoff", self.max_backoff == other.max_backoff),
            ("skip_dead_letters", self.skip_dead_letters == other.skip_dead_letters),
        ];
        agreements.into_iter().find(|(_, agrees)| !agrees).map(|(setting, _)| setting)
    }
}

fn number<const N: u8, T: From<u8>>() -> T {
    N.into()
}

fn millis<const N: u64>() -> Duration {
    Duration::from_millis(N)
}
