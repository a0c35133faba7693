//! Asking a source for what it holds: the part of a poll that differs from one kind to the next.

use std::{
    io::{self, Seek, Write},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use tempfile::SpooledTempFile;
use thalweg_formats::Zone;
use thalweg_ingest::Span;

use crate::File;

/// A reply is kept in memory up to this size, and beyond it in a temporary file.
const IN_MEMORY_BYTES: usize = 1 << 20;

/// A way to get one source's file, for a [`Polled`](crate::Polled) source.
#[async_trait]
pub trait Fetch: Send + Sync {
    /// Writes the file to `reply`. The future is dropped if the time is up, or the scheduler stops.
    async fn fetch(&self, request: &Request, reply: &mut Reply) -> Result<(), FetchError>;

    /// Fails if it can tell without fetching that a fetch would, as when a secret is missing.
    fn check(&self) -> Result<(), FetchError> {
        Ok(())
    }

    /// What to call its file in the record of a pass. It must hold no secret.
    fn label(&self) -> String;

    /// Text that changes whenever it would fetch something else. Only a digest of it is kept.
    fn definition(&self) -> String;

    /// Whether it asks for the [window](Request::window) alone.
    fn takes_window(&self) -> bool;

    /// `text` without its secrets. Every error and warning goes through this, since a reply may repeat them.
    fn mask(&self, text: &str) -> String;
}

/// What one poll asks for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The period, for a [`Fetch`] that takes one.
    pub window: Span,
    /// The zone in which to spell times.
    pub zone: Zone,
    /// How long the fetch may take.
    pub timeout: Duration,
    /// The [checkpoint](Reply::checkpoint) of the last reply that the store has had.
    pub checkpoint: Option<String>,
}

/// Where a [`Fetch`] writes. A write fails once the reply is over its limit.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reply {
    /// Set if the source says that nothing has changed since the request's checkpoint.
    pub is_unchanged: bool,
    /// Set if it is known to lack none of the latest readings, so that the stored ones past its last row are
    /// withdrawn. A query's rows are. A download is not, since a server may stop early and not say so.
    pub is_whole: bool,
    /// What the next request is to be given, such as an entity tag. It commits with the pass.
    pub checkpoint: Option<String>,
    /// When the source last changed it.
    pub modified: Option<SystemTime>,
    bytes: SpooledTempFile,
    hasher: blake3::Hasher,
    /// The lengths of the pages that have ended.
    pages: Vec<u64>,
    limit: u64,
}

impl Reply {
    pub(crate) fn new(limit: u64) -> Self {
        Self {
            is_unchanged: false,
            is_whole: false,
            checkpoint: None,
            modified: None,
            bytes: SpooledTempFile::new(IN_MEMORY_BYTES),
            hasher: blake3::Hasher::new(),
            pages: Vec::new(),
            limit,
        }
    }

    /// Fails if it has no room for so many more bytes.
    #[doc(hidden)]
    pub fn check_room(&self, bytes: u64) -> io::Result<()> {
        if bytes <= self.limit - self.hasher.count() {
            return Ok(());
        }
        let problem =
            format!("it is over the limit of {} bytes; `max_size` raises that", self.limit);
        Err(io::Error::new(io::ErrorKind::FileTooLarge, problem))
    }

    /// Ends a page, so that what is written next is another. All are read as one table.
    pub fn next_page(&mut self) {
        self.pages.push(self.hasher.count() - self.pages.iter().sum::<u64>());
    }

    pub(crate) fn digest(&self) -> String {
        self.hasher.finalize().to_string()
    }

    pub(crate) fn into_file(mut self, label: String, asked: Span) -> io::Result<File<'static>> {
        self.next_page();
        self.bytes.rewind()?;
        let mut file = File::new(label, self.bytes);
        file.modified = self.modified;
        file.reply = Some(Replied { pages: self.pages, asked, is_whole: self.is_whole });
        Ok(file)
    }
}

impl Write for Reply {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check_room(bytes.len() as u64)?;
        self.bytes.write_all(bytes)?;
        self.hasher.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a [`File`] keeps of the reply that it is.
pub(crate) struct Replied {
    pub(crate) pages: Vec<u64>,
    pub(crate) asked: Span,
    pub(crate) is_whole: bool,
}

/// Why a [`Fetch`] failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct FetchError {
    /// The cause.
    pub message: String,
    /// Whether it may well pass, so that it is worth trying again before the next poll is due.
    pub is_transient: bool,
    /// How long the source has asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl FetchError {
    /// A failure that may well pass, such as a timeout.
    pub fn transient(message: impl ToString) -> Self {
        Self { is_transient: true, ..Self::permanent(message) }
    }

    /// A failure that someone must mend, such as a wrong password.
    pub fn permanent(message: impl ToString) -> Self {
        Self { message: message.to_string(), is_transient: false, retry_after: None }
    }
}

impl From<io::Error> for FetchError {
    fn from(error: io::Error) -> Self {
        Self::permanent(error)
    }
}
