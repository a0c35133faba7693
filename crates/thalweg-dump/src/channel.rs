//! From a dump to a load, in batches, with a digest taken on the way.

use std::{
    hash::{Hash, Hasher},
    mem,
};

use futures::{SinkExt, StreamExt, channel::mpsc};

use crate::{Contents, Error, Record, audit::Audit};

const BATCH_BYTES: usize = 1 << 20;

/// `None` marks the end, so that a dump that dies cannot pass for a short one.
type Batch = Option<Vec<Record>>;

/// Where a dump's records go.
#[derive(Debug, Default)]
pub struct Sink {
    /// There is none when only the digest is wanted.
    to: Option<mpsc::Sender<Batch>>,
    batch: Vec<Record>,
    bytes: Bytes,
    digest: blake3::Hasher,
    contents: Contents,
    audit: Option<Audit>,
}

/// Where a load's records come from.
#[derive(Debug)]
pub struct Source(mpsc::Receiver<Batch>);

pub(crate) fn open() -> (Sink, Source) {
    let (to, from) = mpsc::channel(1);
    (Sink { to: Some(to), ..Sink::default() }, Source(from))
}

impl Sink {
    pub(crate) fn auditing() -> Self {
        Self { audit: Some(Audit::default()), ..Self::default() }
    }

    /// Takes the next record, and waits if the load is behind.
    pub async fn push(&mut self, record: Record) -> Result<(), Error> {
        self.audit.iter_mut().try_for_each(|audit| audit.take(&record)).map_err(Error::damaged)?;
        match &record {
            Record::Head { head, .. } => self.contents.head = *head,
            Record::Event(..) => self.contents.events += 1,
            Record::Consumer(_) => self.contents.consumers += 1,
            Record::Row { .. } => self.contents.rows += 1,
            Record::Unit { .. } => self.contents.units += 1,
            _ => {}
        }
        record.hash(&mut self.bytes);
        self.batch.push(record);
        if self.bytes.0.len() >= BATCH_BYTES { self.flush().await } else { Ok(()) }
    }

    pub(crate) async fn finish(mut self) -> Result<(Contents, blake3::Hash), Error> {
        self.audit.iter().try_for_each(Audit::finish).map_err(Error::damaged)?;
        self.flush().await?;
        self.send(None).await?;
        Ok((self.contents, self.digest.finalize()))
    }

    async fn flush(&mut self) -> Result<(), Error> {
        self.digest.update(&self.bytes.0);
        self.bytes.0.clear();
        let batch = mem::take(&mut self.batch);
        self.send(Some(batch)).await
    }

    async fn send(&mut self, batch: Batch) -> Result<(), Error> {
        let Some(to) = &mut self.to else { return Ok(()) };
        to.feed(batch).await.map_err(|_| Error::BrokenOff)
    }
}

impl Source {
    /// The next records, or `None` once the dump is whole. After an error, store nothing.
    pub async fn next(&mut self) -> Result<Option<Vec<Record>>, Error> {
        self.0.next().await.ok_or(Error::BrokenOff)
    }
}

/// The bytes that `Hash` makes of records. Both digests are taken in one process, so they agree.
#[derive(Debug, Default)]
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}
