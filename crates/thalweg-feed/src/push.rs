use std::time::Duration;

use serde::{Deserialize, Serialize};
use thalweg_wire::{check_name, json};

use crate::{FeedError, Unit};

/// A unit to store, and how it is to wait. One made with `into()` is ready at once.
///
/// ```
/// # use thalweg_feed::Push;
/// let push = Push::json("invoice", &[41, 42])?.key("customer-7").priority(5);
/// # Ok::<(), thalweg_feed::FeedError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Push {
    /// The unit.
    pub unit: Unit,
    /// How long before it is ready.
    pub delay: Duration,
    /// See [`key`](Self::key()).
    pub key: Option<String>,
    /// See [`priority`](Self::priority()).
    pub priority: i16,
    /// See [`unique_key`](Self::unique_key()).
    pub unique_key: Option<String>,
    /// The offset of the event that caused it. It is only carried.
    pub parent: Option<i64>,
}

impl Push {
    /// A unit with this label, whose body is `value` as JSON.
    pub fn json<T: Serialize + ?Sized>(
        id: impl Into<String>,
        value: &T,
    ) -> Result<Self, FeedError> {
        let body = json::PAYLOAD.encode(value, &mut Vec::new())?.into_owned();
        Ok(Unit::new(id, body.into_bytes()).into())
    }

    /// A unit that is ready only after `delay`.
    pub fn delayed(unit: Unit, delay: Duration) -> Self {
        Self { unit, delay, key: None, priority: 0, unique_key: None, parent: None }
    }

    /// Has it wait this long before it is ready.
    #[must_use]
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Units that share a key run one at a time, in the order of their pushes, through retries and
    /// across workers. A dead letter holds up its key until it is redriven or purged.
    #[must_use]
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Of the units that are ready, those of the highest priority are claimed first. The default is 0.
    /// No priority passes an earlier unit of the same key.
    #[must_use]
    pub fn priority(self, priority: i16) -> Self {
        Self { priority, ..self }
    }

    /// Has it dropped if the newest unit with this unique key is still waiting. One that is running does
    /// not count, since it may have read its input already.
    #[must_use]
    pub fn unique_key(self, unique_key: impl Into<String>) -> Self {
        Self { unique_key: Some(unique_key.into()), ..self }
    }

    pub(crate) fn check(&self) -> Result<(), thalweg_wire::Error> {
        self.unit.check()?;
        self.key.iter().try_for_each(|key| check_name("key", key))?;
        self.unique_key.iter().try_for_each(|key| check_name("unique key", key))
    }

    pub(crate) fn bytes(&self) -> usize {
        let keys = self.key.iter().chain(&self.unique_key);
        self.unit.id.len() + self.unit.body.len() + keys.map(String::len).sum::<usize>()
    }
}

impl From<Unit> for Push {
    fn from(unit: Unit) -> Self {
        Self::delayed(unit, Duration::ZERO)
    }
}

/// What became of one [`Push`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Pushed {
    /// The unit's number, by which to ask about it or cancel it.
    pub number: i64,
    /// Whether it was dropped for its unique key. The number is then that of the unit which waits.
    pub is_duplicate: bool,
}

impl Pushed {
    /// For a queue to tell of a unit that it has added.
    pub fn new(number: i64) -> Self {
        Self { number, is_duplicate: false }
    }
}
