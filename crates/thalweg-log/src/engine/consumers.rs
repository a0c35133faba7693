use thalweg_wire::{Pattern, check_name};

use super::resolve;
use crate::{ConsumerChange, ConsumerInfo, Cursor, Error};

/// What an engine stores of a consumer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConsumerRecord {
    /// Its name.
    pub name: String,
    /// The streams that it reads.
    pub pattern: Pattern,
    /// Its place.
    pub cursor: Cursor,
    /// Whether trimming waits for it.
    pub pinned: bool,
}

impl ConsumerRecord {
    /// The record to store after `change`, or `None` if there is to be none, in a log that ends at
    /// `head` and has been through `trims` trims.
    pub fn apply(
        name: &str,
        stored: Option<Self>,
        change: &ConsumerChange,
        head: i64,
        trims: i64,
    ) -> Result<Option<Self>, Error> {
        check_name("consumer name", name)?;
        let name = name.to_owned();
        let record = match (change.clone(), stored) {
            (ConsumerChange::Remove, _) => return Ok(None),
            (ConsumerChange::Create { pattern, start, pinned }, None) => {
                Self { name, pattern, cursor: resolve(start, trims), pinned }
            }
            (_, None) => return Err(Error::UnknownConsumer { name }),
            (ConsumerChange::Create { pattern, .. }, Some(stored)) => {
                if pattern != stored.pattern {
                    return Err(Error::ConsumerPattern { name, pattern: stored.pattern });
                }
                stored
            }
            (ConsumerChange::Commit(offset), Some(mut stored)) => {
                stored.cursor.offset = stored.cursor.offset.max(offset);
                stored
            }
            (ConsumerChange::Reset(start), Some(stored)) => {
                Self { cursor: resolve(start, trims), ..stored }
            }
            (ConsumerChange::Pin(pinned), Some(stored)) => Self { pinned, ..stored },
        };
        if record.cursor.offset > head {
            return Err(Error::PastHead { offset: record.cursor.offset, head });
        }
        Ok(Some(record))
    }

    /// The record as a caller sees it.
    pub fn with_lag(self, lag: u64) -> ConsumerInfo {
        let Self { name, pattern, cursor, pinned } = self;
        ConsumerInfo { name, pattern, cursor, pinned, lag }
    }
}
