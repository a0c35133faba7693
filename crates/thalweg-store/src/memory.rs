use std::{collections::BTreeMap, convert::Infallible, ops::Bound, sync::Arc, time::SystemTime};

use async_trait::async_trait;
use thalweg_log::{
    AppendError, Appended, Batch, ConsumerChange, ConsumerInfo, Error, Log, MemoryLog, Page,
    Pattern, Read, StreamInfo, Tag, Trim, Trimmed,
    engine::{ConsumerRecord, MemoryWriter},
};
use thalweg_wire::{Checksum, Mutex};

use crate::{
    Changes, Commit, CommitError, Committed, Partition, Partitions, Revision, RowPage, Scan, Store,
};

/// A [`Store`] in memory, for tests and for data that need not outlive the process.
///
/// Clones share one store.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    log: MemoryLog,
    /// By table and scope. Always locked before the log.
    partitions: Arc<Mutex<BTreeMap<(String, String), Stored>>>,
}

#[derive(Debug, Default)]
struct Stored {
    revision: Revision,
    checksum: Checksum,
    rows: BTreeMap<String, String>,
}

impl MemoryStore {
    /// An empty store on the system's clock.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty store that asks `now` for the time.
    pub fn with_clock(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { log: MemoryLog::with_clock(now), ..Self::default() }
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn commit(&self, commit: Commit) -> Result<Committed, CommitError> {
        let name = |changes: &Changes| (changes.table().to_owned(), changes.scope().to_owned());
        let mut partitions = self.partitions.lock();
        let mut log = MemoryWriter::begin(&self.log).map_err(Error::from)?;
        if let Some(offsets) = commit.get_idempotency_key().and_then(|key| log.recall(key)) {
            return Ok(Committed::repeated(offsets));
        }
        for changes in commit.partitions() {
            changes.check(partitions.get(&name(changes)).map_or(Revision(0), |p| p.revision))?;
        }
        // The last step that can fail, so a refusal leaves nothing to undo.
        if let Some((consumer, change)) = commit.consumer_change() {
            log.update_consumer(consumer, change)?;
        }
        for changes in commit.partitions().filter(|changes| !changes.is_empty()) {
            let partition = partitions.entry(name(changes)).or_default();
            partition.revision = partition.revision.next();
            for (key, value) in changes.iter() {
                let old = match value {
                    Some(value) => partition.rows.insert(key.to_owned(), value.to_owned()),
                    None => partition.rows.remove(key),
                };
                partition.checksum += Checksum::of_rows(value.map(|new| (key, new)));
                partition.checksum -= Checksum::of_rows(old.as_deref().map(|old| (key, old)));
            }
        }
        let first = log.head() + 1;
        let Ok(()) = commit.write_events(|event| {
            log.push(event);
            Ok::<_, Infallible>(())
        });
        let offsets = first..log.head() + 1;
        if let Some(key) = commit.get_idempotency_key() {
            log.remember(key, offsets.clone());
        }
        Ok(Committed::new(offsets))
    }

    async fn scan(&self, scan: Scan) -> Result<RowPage, Error> {
        let partitions = self.partitions.lock();
        let head = MemoryWriter::begin(&self.log)?.head();
        let Some(partition) = partitions.get(&(scan.table.clone(), scan.scope.clone())) else {
            return Ok(RowPage::new(Revision(0), head));
        };
        let mut page = RowPage::new(partition.revision, head);
        for (key, value) in partition.rows.range((scan.start.clone(), Bound::Unbounded)) {
            if scan.before.as_ref().is_some_and(|end| key >= end) || !page.offer(&scan, key, value)
            {
                break;
            }
        }
        Ok(page)
    }

    async fn partitions(&self, request: Partitions) -> Result<Vec<Partition>, Error> {
        let Partitions { table, scopes, after, max_partitions: limit } = request;
        let lowest = (table.clone(), scopes.stem().max(&after).to_owned());
        let end = scopes.end();
        let partitions = self.partitions.lock();
        let found = partitions
            .range(lowest..)
            .take_while(|(name, _)| name.0 == table && name.1.as_bytes() < &end[..])
            .filter(|(name, _)| name.1 != after && scopes.matches(&name.1))
            .map(|(name, stored)| Partition::new(name.1.clone(), stored.revision, stored.checksum));
        Ok(found.take(limit).collect())
    }
}

#[async_trait]
impl Log for MemoryStore {
    async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        self.log.append(batch).await
    }

    async fn read(&self, read: Read) -> Result<Page, Error> {
        self.log.read(read).await
    }

    async fn head(&self) -> Result<i64, Error> {
        self.log.head().await
    }

    async fn wait_past(&self, offset: i64) -> Result<(), Error> {
        self.log.wait_past(offset).await
    }

    async fn streams(&self, pattern: &Pattern) -> Result<Vec<StreamInfo>, Error> {
        self.log.streams(pattern).await
    }

    async fn tag_at(&self, stream: &str, offset: i64) -> Result<Tag, Error> {
        self.log.tag_at(stream, offset).await
    }

    async fn consumers(&self, names: &Pattern) -> Result<Vec<ConsumerInfo>, Error> {
        self.log.consumers(names).await
    }

    async fn consumer_records(&self, names: &Pattern) -> Result<Vec<ConsumerRecord>, Error> {
        self.log.consumer_records(names).await
    }

    async fn update_consumer(&self, name: &str, change: ConsumerChange) -> Result<(), Error> {
        self.log.update_consumer(name, change).await
    }

    async fn trim(&self, trim: Trim) -> Result<Trimmed, Error> {
        self.log.trim(trim).await
    }
}
