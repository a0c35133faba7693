//! Each peer as a log that syncs a batch before it confirms it, and otherwise has its defaults.

use std::{
    io,
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::Result;
use fjall::{KeyspaceCreateOptions, PersistMode};
use okaywal::{Entry, EntryId, LogManager, SegmentReader, WriteAheadLog};
use serde_json::value::RawValue;

use crate::payload::payload;

pub(crate) trait Log: Sync {
    /// Returns once the payloads with these numbers are confirmed.
    fn append(&self, stream: &str, payloads: Range<usize>) -> Result<()>;

    /// How many events it has had.
    fn into_count(self) -> Result<usize>;
}

/// An entry for each batch, and a chunk for each event. It has no streams, and keeps nothing past a checkpoint:
/// the application is to have stored it elsewhere by then. This one only counts it.
pub(crate) struct Okaywal {
    log: WriteAheadLog,
    folder: PathBuf,
    counter: Counter,
}

#[derive(Clone, Debug, Default)]
struct Counter(Arc<AtomicUsize>);

impl LogManager for Counter {
    fn recover(&mut self, entry: &mut Entry<'_>) -> io::Result<()> {
        self.0.fetch_add(entry.read_all_chunks()?.map_or(0, |chunks| chunks.len()), Relaxed);
        Ok(())
    }

    fn checkpoint_to(
        &mut self,
        _: EntryId,
        entries: &mut SegmentReader,
        _: &WriteAheadLog,
    ) -> io::Result<()> {
        while let Some(mut entry) = entries.read_entry()? {
            self.recover(&mut entry)?;
        }
        Ok(())
    }
}

impl Okaywal {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let counter = Counter::default();
        Ok(Self {
            log: WriteAheadLog::recover(folder, counter.clone())?,
            folder: folder.into(),
            counter,
        })
    }
}

impl Log for Okaywal {
    fn append(&self, _: &str, payloads: Range<usize>) -> Result<()> {
        let mut entry = self.log.begin_entry()?;
        for n in payloads {
            entry.write_chunk(payload(n).as_bytes())?;
        }
        Ok(entry.commit().map(drop)?)
    }

    fn into_count(self) -> Result<usize> {
        self.log.shutdown()?;
        drop(WriteAheadLog::recover(self.folder, self.counter.clone())?);
        Ok(self.counter.0.load(Relaxed))
    }
}

/// The key is the stream and a number.
pub(crate) struct Fjall(fjall::Database, fjall::Keyspace);

impl Fjall {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let db = fjall::Database::builder(folder).open()?;
        let events = db.keyspace("events", KeyspaceCreateOptions::default)?;
        Ok(Self(db, events))
    }
}

impl Log for Fjall {
    fn append(&self, stream: &str, payloads: Range<usize>) -> Result<()> {
        let mut batch = self.0.batch().durability(Some(PersistMode::SyncData));
        for n in payloads {
            batch.insert(&self.1, [stream.as_bytes(), &n.to_be_bytes()].concat(), payload(n));
        }
        Ok(batch.commit()?)
    }

    fn into_count(self) -> Result<usize> {
        Ok(self.1.len()?)
    }
}

/// By default it does not sync each commit.
pub(crate) fn open_honker(folder: &Path) -> Result<honker::Database> {
    let db = honker::Database::open(folder.join("honker.db"))?;
    db.with_conn(|db| db.execute_batch("PRAGMA synchronous = FULL"))?;
    Ok(db)
}

pub(crate) fn json(n: usize) -> Result<&'static RawValue> {
    Ok(serde_json::from_str(payload(n))?)
}

impl Log for honker::Database {
    fn append(&self, stream: &str, payloads: Range<usize>) -> Result<()> {
        let (stream, batch) = (self.stream(stream), self.transaction()?);
        for n in payloads {
            stream.publish_tx(&batch, &json(n)?)?;
        }
        Ok(batch.commit()?)
    }

    fn into_count(self) -> Result<usize> {
        let count = "SELECT count(*) FROM _honker_stream";
        Ok(self.with_conn(|db| db.query_row(count, [], |row| row.get::<_, i64>(0)))? as usize)
    }
}
