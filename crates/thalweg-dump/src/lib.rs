//! Copies a whole store between engines: offsets, times, tags, consumers, rows and queued units.
//! Cursors and replicas of the old store are therefore good for the new one.
//!
//! ```no_run
//! # async fn example(from: &dyn thalweg_dump::Dump, to: &dyn thalweg_dump::Dump) {
//! match thalweg_dump::copy(from, to).await {
//!     Ok(copied) => println!("{} events and {} rows", copied.events, copied.rows),
//!     Err(error) => eprintln!("{error}"),
//! }
//! # }
//! ```
//!
//! # Guarantees
//!
//! - The source is read from one snapshot, and the target is written whole or not at all.
//! - A target that holds anything is refused.
//! - The copy is read back, and must have the digest of what was sent.
//! - Memory does not grow with the store.

mod channel;
mod record;

use async_trait::async_trait;
use serde::Serialize;
use thalweg_log::StorageError;

pub use self::{
    channel::{Sink, Source},
    record::Record,
};

/// What an engine provides to be copied from and to.
#[async_trait]
pub trait Dump: Send + Sync {
    /// Gives `sink` everything in one snapshot, in the order that [`Record`] states, and returns it.
    async fn dump(&self, sink: Sink) -> Result<Sink, Error>;

    /// Stores all that `source` gives in one transaction, unless the store is [not
    /// empty](Error::NotEmpty).
    async fn load(&self, source: Source) -> Result<(), Error>;
}

/// What a copy moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// The log's last offset.
    pub head: i64,
    /// Events.
    pub events: u64,
    /// Rows, private ones included.
    pub rows: u64,
    /// Named consumers.
    pub consumers: u64,
    /// Units of work, dead letters included.
    pub units: u64,
}

/// Why a copy failed. The source is never changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The target has been written to. It is left as it was.
    #[error("the target is not empty; copy to a new store")]
    NotEmpty,
    /// The target does not read back as what was sent.
    #[error(
        "the copy differs from its source, or was written to meanwhile; remove it and copy again"
    )]
    Differs,
    /// The other side of the copy has failed, and has the cause.
    #[error("the copy was broken off")]
    BrokenOff,
    /// An engine failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// Copies `from` into `to`, and verifies it.
pub async fn copy(from: &dyn Dump, to: &dyn Dump) -> Result<Copied, Error> {
    let (sink, source) = channel::open();
    let sending = async { from.dump(sink).await?.finish().await };
    let sent = match futures::join!(sending, to.load(source)) {
        (Ok(sent), Ok(())) => sent,
        (Ok(_) | Err(Error::BrokenOff), Err(error)) | (Err(error), _) => return Err(error),
    };
    let stored = to.dump(Sink::default()).await?.finish().await?;
    if stored == sent { Ok(sent.0) } else { Err(Error::Differs) }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use parking_lot::Mutex;

    use super::*;

    /// A store that does something to each record that it loads, and may fail as it dumps.
    struct Faulty(Mutex<Vec<Record>>, fn(&mut Record), Option<Error>);

    #[async_trait]
    impl Dump for Faulty {
        async fn dump(&self, mut sink: Sink) -> Result<Sink, Error> {
            let records = self.0.lock().clone();
            for record in records {
                sink.push(record).await?;
            }
            self.2.clone().map_or(Ok(sink), Err)
        }

        async fn load(&self, mut source: Source) -> Result<(), Error> {
            let mut all = Vec::new();
            while let Some(records) = source.next().await? {
                all.extend(records);
            }
            all.iter_mut().for_each(self.1);
            *self.0.lock() = all;
            Ok(())
        }
    }

    #[test]
    fn a_changed_record_is_caught_and_a_failed_dump_loads_nothing() {
        let row = |key: &str, value: &str| Record::Row { key: key.into(), value: value.into() };
        let source = |error| Faulty(vec![row("a", "12"); 50_000].into(), |_| {}, error);
        let target = |change| Faulty(Mutex::default(), change, None);
        assert_eq!(block_on(copy(&source(None), &target(|_| {}))).unwrap().rows, 50_000);

        let shifting = target(|row| *row = Record::Row { key: "a1".into(), value: "2".into() });
        assert_eq!(block_on(copy(&source(None), &shifting)), Err(Error::Differs));

        let (untouched, cause) = (target(|_| {}), Error::NotEmpty);
        assert_eq!(block_on(copy(&source(Some(cause.clone())), &untouched)), Err(cause));
        assert!(untouched.0.lock().is_empty());
    }
}
