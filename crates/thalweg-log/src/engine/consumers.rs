use serde::{Deserialize, Serialize};
use thalweg_wire::{Pattern, check_name};

use super::Snapshot;
use crate::{ConsumerChange, ConsumerInfo, Cursor, Error};

/// What an engine stores of a consumer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ConsumerRecord {
    /// Its name.
    pub name: String,
    /// The streams that it reads.
    pub pattern: Pattern,
    /// Its place.
    pub cursor: Cursor,
    /// Whether it is pinned.
    pub pinned: bool,
    /// What forced trims have taken from it.
    pub missed: Missed,
    /// Who may read it. That is the engine's own business, and is neither shown nor copied.
    #[serde(skip)]
    pub hold: Option<Hold>,
}

/// One reader's lease on a consumer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hold {
    /// The name that the reader has chosen.
    pub holder: String,
    /// When it runs out, in Unix milliseconds.
    pub until_ms: i64,
}

const LONGEST_HOLD_MS: u64 = 3_600_000;

/// The events that were trimmed before a consumer had them. They can be counted only as they go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Missed {
    /// How many.
    pub events: i64,
    /// The offset of the last of them, or 0.
    pub through: i64,
}

impl ConsumerRecord {
    /// The record to store after `change`, or `None` if there is to be none. `log` is for the mark
    /// that the change [carries](ConsumerChange::mark).
    pub fn apply(
        name: &str,
        stored: Option<Self>,
        change: &ConsumerChange,
        log: &Snapshot,
        now_ms: i64,
    ) -> Result<Option<Self>, Error> {
        check_name("consumer name", name)?;
        let name = name.to_owned();
        let place = |start| log.resolve(start).map(|cursor| cursor.marked(None));
        let record = match (change.clone(), stored) {
            (ConsumerChange::Remove, _) => return Ok(None),
            (ConsumerChange::Create { pattern, start, pinned }, None) => Self {
                name,
                pattern,
                cursor: place(start)?,
                pinned,
                missed: Missed::default(),
                hold: None,
            },
            (_, None) => return Err(Error::UnknownConsumer { name }),
            (ConsumerChange::Create { pattern, .. }, Some(stored)) => {
                stored.check_pattern(&pattern)?;
                stored
            }
            (ConsumerChange::Commit(offset), Some(stored)) => stored.moved_up_to(offset),
            (ConsumerChange::Advance { from, to, mark, exclusive, pattern }, Some(stored)) => {
                pattern.iter().try_for_each(|pattern| stored.check_pattern(pattern))?;
                log.check(mark)?;
                if stored.cursor.offset < from || exclusive && stored.cursor.offset > from {
                    return Err(Error::ConsumerMoved { name, offset: stored.cursor.offset });
                }
                stored.moved_up_to(to)
            }
            (ConsumerChange::Reset(start), Some(stored)) => {
                Self { cursor: place(start)?, missed: Missed::default(), ..stored }
            }
            (ConsumerChange::Hold { holder, lease_ms, replaces }, Some(stored)) => {
                check_name("holder", &holder)?;
                // One that ends further off than any could was taken before the clock was set back.
                let live = now_ms + 1..=now_ms + LONGEST_HOLD_MS as i64;
                let other = stored.hold.as_ref().filter(|hold| live.contains(&hold.until_ms));
                if other.is_some_and(|hold| {
                    hold.holder != holder && Some(&hold.holder) != replaces.as_ref()
                }) {
                    return Err(Error::ConsumerHeld { name });
                }
                let until_ms = now_ms + lease_ms.min(LONGEST_HOLD_MS) as i64;
                Self { hold: Some(Hold { holder, until_ms }), ..stored }
            }
            (ConsumerChange::Release { holder }, Some(stored)) => {
                Self { hold: stored.hold.filter(|hold| hold.holder != holder), ..stored }
            }
            (ConsumerChange::Pin(pinned), Some(stored)) => Self { pinned, ..stored },
        };
        if record.cursor.offset > log.head.offset {
            return Err(Error::PastHead { offset: record.cursor.offset, head: log.head.offset });
        }
        Ok(Some(record))
    }

    pub(crate) fn check_pattern(&self, pattern: &Pattern) -> Result<(), Error> {
        if *pattern != self.pattern {
            return Err(Error::ConsumerPattern {
                name: self.name.clone(),
                pattern: self.pattern.clone(),
            });
        }
        Ok(())
    }

    fn moved_up_to(mut self, offset: i64) -> Self {
        self.cursor.offset = self.cursor.offset.max(offset);
        // It may have read events just before they were trimmed, and those were not missed.
        match self.missed.through - self.cursor.offset {
            ..=0 => self.missed = Missed::default(),
            offsets_left => self.missed.events = self.missed.events.min(offsets_left),
        }
        self
    }

    /// The record as a caller sees it, given how many of its events are `kept` beyond its place, and
    /// on how many streams a floor has [overtaken](super::Floor::overtakes) it.
    pub fn with_lag(self, kept: u64, overtaken_streams: u64) -> ConsumerInfo {
        let Self { name, pattern, cursor, pinned, missed, .. } = self;
        // Nothing was counted if it was put below a floor, but each such stream has lost it one at least.
        let missed =
            if overtaken_streams == 0 { 0 } else { overtaken_streams.max(missed.events as u64) };
        ConsumerInfo { name, pattern, cursor, pinned, lag: kept + missed, missed }
    }
}
