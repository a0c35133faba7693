//! What each watched file last held. It is kept in the table `thalweg/watched`, by source.

use std::{collections::BTreeSet, ffi::OsStr, time::SystemTime};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_ingest::{CHECKPOINTS_TABLE as TABLE, Pass, Span, times_of};
use thalweg_store::{Changes, Scan, Store};

use crate::Error;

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
    /// The options for times that it was read with.
    #[serde(default)]
    times: Option<String>,
}

impl Bookmark {
    fn could_undo(&self, other: &Self) -> bool {
        let theirs = other.window.unwrap_or(Span::ALL);
        let columns = self.columns().zip(other.columns());
        self.window.is_some_and(|own| own.overlaps(theirs))
            && columns.is_none_or(|(own, theirs)| !own.is_disjoint(&theirs))
    }

    /// Its series without their source, which may have been renamed.
    fn columns(&self) -> Option<BTreeSet<&str>> {
        let names = self.series.as_ref()?.iter();
        Some(names.filter_map(|name| Some(name.split_once('/')?.1)).collect())
    }
}

/// A file that is not as its bookmark has it.
#[derive(Debug)]
pub(crate) struct Unread {
    own: Bookmark,
    key: String,
    changes: Changes,
    is_newest: bool,
    newer: Vec<Bookmark>,
    /// The options for times in its old bookmark.
    had_times: Option<String>,
}

impl Unread {
    /// Compares a file with its bookmark, and gives `None` if the store has had it already.
    ///
    /// `id` tells it from the source's other files, `digest` changes whenever it is to be read again,
    /// and `written` is its place among them.
    pub(crate) async fn find(
        store: &dyn Store,
        source: &str,
        id: &OsStr,
        digest: String,
        written: SystemTime,
    ) -> Result<Option<Self>, Error> {
        let key = blake3::hash(id.as_encoded_bytes()).to_hex()[..32].to_owned();
        let all = Scan::new(TABLE, source);
        // Read first, so that the pass commits only if nothing that is read below has changed.
        let stored = store.scan(all.clone().only(&key)).await?;
        let old = stored.values::<Bookmark>()?.pop();
        if old.as_ref().is_some_and(|own| own.digest == digest) {
            return Ok(None);
        }
        let had_times = old.and_then(|own| own.times);
        let mut changes = Changes::new(TABLE, source)?;
        changes.expect(stored.revision);
        // A file from the future would hold up all that follow it.
        let written = DateTime::from(written).min(Utc::now());
        let file = id.display().to_string();
        let own = Bookmark { file, digest, written, window: None, series: None, times: None };

        let newest = store.scan(all.clone().only(NEWEST)).await?.values::<Bookmark>()?;
        let is_newest = newest.iter().all(|newest| newest.written <= written);
        let mut others = Vec::<Bookmark>::new();
        if !is_newest {
            others = store.scan(all.before(NEWEST).whole()).await?.values()?;
            others.retain(|other| other.file != own.file);
        }
        let is_renamed =
            others.iter().any(|other| other.digest == own.digest && other.written == written);
        others.retain(|other| other.written > written);
        Ok((!is_renamed).then_some(Self { own, key, changes, is_newest, newer: others, had_times }))
    }

    /// What to commit with the file's pass.
    pub(crate) fn mark(self, pass: &Pass) -> Result<Changes, Error> {
        let Self { mut own, key, mut changes, is_newest, newer, had_times } = self;
        let names = pass.series.iter().map(|payload| payload.name.clone());
        own.window = pass.window;
        own.series = (names.len() <= MAX_NAMED_SERIES).then(|| names.collect());
        own.times = Some(times_of(&pass.read_with));
        // When the options for times change, the newer files are read again after this one.
        let follows = |other: &Bookmark| {
            had_times.is_some() && other.times == had_times && other.times != own.times
        };
        if let Some(other) =
            newer.into_iter().find(|other| own.could_undo(other) && !follows(other))
        {
            return Err(Error::Older(other.file));
        }
        changes.put(&key, &own)?;
        if is_newest {
            changes.put(NEWEST, &own)?;
        }
        Ok(changes)
    }
}
