//! What each scheduled file last held. It is kept in the table `thalweg/watched`, by source.

use std::{collections::BTreeSet, ffi::OsStr, fmt, sync::Arc, time::SystemTime};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_ingest::{Pass, Span};
use thalweg_store::{Changes, Scan, Store};

use crate::Error;

const TABLE: &str = "thalweg/watched";
/// The key of a copy of the source's newest bookmark, which spares most files a look at the others.
const NEWEST: &str = "newest";
const MAX_NAMED_SERIES: usize = 100;

#[derive(Debug, Serialize, Deserialize)]
struct Bookmark {
    file: String,
    digest: String,
    written: DateTime<Utc>,
    /// Absent if the file could only add.
    window: Option<Span>,
    /// Absent if there were too many to name.
    series: Option<BTreeSet<String>>,
}

impl Bookmark {
    fn could_undo(&self, other: &Self) -> bool {
        let theirs = other.window.unwrap_or(Span::ALL);
        let series = self.series.as_ref().zip(other.series.as_ref());
        self.window.is_some_and(|own| own.from < theirs.to && theirs.from < own.to)
            && series.is_none_or(|(own, theirs)| !own.is_disjoint(theirs))
    }
}

/// How far a store has come with its sources: a bookmark for each file that it has had.
pub struct Checkpoint(pub(crate) Arc<dyn Store>);

impl Checkpoint {
    /// Compares a file with its bookmark, and gives `None` if the store has had it already.
    ///
    /// `id` tells it from the source's other files, `digest` changes whenever it is to be read again,
    /// and `written` is its place among them.
    pub async fn unread(
        &self,
        source: &str,
        id: &OsStr,
        digest: String,
        written: SystemTime,
    ) -> Result<Option<Unread>, Error> {
        let key = blake3::hash(id.as_encoded_bytes()).to_hex()[..32].to_owned();
        let all = Scan::new(TABLE, source);
        // Read first, so that the pass commits only if nothing that is read below has changed.
        let stored = self.0.scan(all.clone().only(&key)).await?;
        if stored.values::<Bookmark>()?.iter().any(|own| own.digest == digest) {
            return Ok(None);
        }
        let mut changes = Changes::new(TABLE, source)?;
        changes.expect(stored.revision);
        // A file from the future would hold up all that follow it.
        let written = DateTime::from(written).min(Utc::now());
        let file = id.display().to_string();
        let own = Bookmark { file, digest, written, window: None, series: None };

        let newest = self.0.scan(all.clone().only(NEWEST)).await?.values::<Bookmark>()?;
        let is_newest = newest.iter().all(|newest| newest.written <= written);
        let mut others = Vec::<Bookmark>::new();
        if !is_newest {
            others = self.0.scan(all.before(NEWEST).whole()).await?.values()?;
            others.retain(|other| other.file != own.file);
        }
        let is_renamed =
            others.iter().any(|other| other.digest == own.digest && other.written == written);
        others.retain(|other| other.written > written);
        Ok((!is_renamed).then_some(Unread { own, key, changes, is_newest, newer: others }))
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").finish_non_exhaustive()
    }
}

/// A file that is not as its bookmark has it, for [`File::bookmarked`](crate::File::bookmarked).
#[derive(Debug)]
pub struct Unread {
    own: Bookmark,
    key: String,
    changes: Changes,
    is_newest: bool,
    newer: Vec<Bookmark>,
}

impl Unread {
    /// What to commit with the file's pass.
    pub(crate) fn mark(self, pass: &Pass) -> Result<Changes, Error> {
        let Self { mut own, key, mut changes, is_newest, newer } = self;
        let names = pass.series.iter().map(|payload| payload.name.clone());
        own.window = pass.window;
        own.series = (names.len() <= MAX_NAMED_SERIES).then(|| names.collect());
        if let Some(other) = newer.into_iter().find(|other| own.could_undo(other)) {
            return Err(Error::Older(other.file));
        }
        changes.put(&key, &own)?;
        if is_newest {
            changes.put(NEWEST, &own)?;
        }
        Ok(changes)
    }
}
