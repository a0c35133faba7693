//! A whole store as records: offsets, times, tags, consumers, rows and queued units. [`copy`] moves
//! them between engines, so that cursors and replicas of the old store are good for the new one, and
//! [`check`] verifies them.
//!
//! ```
//! use thalweg_log::LogExt;
//! use thalweg_sqlite::SqliteStore;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let folder = tempfile::tempdir()?;
//!     let (old, new) = (folder.path().join("old.db"), folder.path().join("new.db"));
//!     let (from, to) = (SqliteStore::open(old)?, SqliteStore::open(new)?);
//!     from.publish("gauges/weir", &1.25).await?;
//!
//!     let copied = thalweg_dump::copy(&from, &to).await?;
//!     assert_eq!((copied.events, thalweg_dump::check(&to).await?), (1, copied));
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - The source is read from one snapshot, and the target is written whole or not at all.
//! - A target that holds anything is refused.
//! - The copy is read back, and must have the digest of what was sent.
//! - Memory does not grow with the store.

mod audit;
mod channel;
mod record;

use async_trait::async_trait;
use serde::Serialize;
use thalweg_log::{StorageError, StorageErrorKind};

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

    /// Verifies what a dump would not show, such as indexes. It writes nothing.
    async fn check_storage(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// How much a store holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Contents {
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

/// Why a copy or a check failed. The source is never changed.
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
    /// The source was written to during a [`migrate`].
    #[error("the source was written to meanwhile, and the copy lacks those writes")]
    Overtaken,
    /// The other side of the copy has failed, and has the cause.
    #[error("the copy was broken off")]
    BrokenOff,
    /// An engine failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Error {
    fn damaged(what: String) -> Self {
        StorageError::new(StorageErrorKind::Damaged, format!("the store is damaged: {what}")).into()
    }
}

/// Reads all of a store while others go on writing, and fails at the first damage, with the kind
/// [`StorageErrorKind::Damaged`]. It writes nothing.
///
/// Beside the engine's own checks, every payload and row must be JSON, everything must be in order, each
/// partition must have its checksum, and no offset may be missing above the last that was trimmed.
pub async fn check(store: &dyn Dump) -> Result<Contents, Error> {
    store.check_storage().await?;
    Ok(store.dump(Sink::auditing()).await?.finish().await?.0)
}

/// Copies one snapshot of `from` into `to`, and verifies it. Others may go on writing to `from`.
pub async fn copy(from: &dyn Dump, to: &dyn Dump) -> Result<Contents, Error> {
    Ok(copy_snapshot(from, to).await?.0)
}

/// A [`copy`] that is to take the place of `from`. It reads `from` once more at the end, and fails with
/// [`Error::Overtaken`] if anything in it has changed.
pub async fn migrate(from: &dyn Dump, to: &dyn Dump) -> Result<Contents, Error> {
    let copied = copy_snapshot(from, to).await?;
    let now = from.dump(Sink::default()).await?.finish().await?;
    if now == copied { Ok(copied.0) } else { Err(Error::Overtaken) }
}

async fn copy_snapshot(from: &dyn Dump, to: &dyn Dump) -> Result<(Contents, blake3::Hash), Error> {
    let (sink, source) = channel::open();
    let sending = async { from.dump(sink).await?.finish().await };
    let sent = match futures::join!(sending, to.load(source)) {
        (Ok(sent), Ok(())) => sent,
        (Ok(_) | Err(Error::BrokenOff), Err(error)) | (Err(error), _) => return Err(error),
    };
    let stored = to.dump(Sink::default()).await?.finish().await?;
    if stored == sent { Ok(sent) } else { Err(Error::Differs) }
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
