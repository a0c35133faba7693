//! What each watched file last held.
//!
//! It is kept in the table `thalweg/watched`, by source, and commits with its pass. So neither a restart,
//! a second server nor a file that turns up late puts an old file over a newer one.

use std::{collections::BTreeSet, path::Path};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_api::{Code, Problem};
use thalweg_ingest::{Pass, Span};
use thalweg_store::{Changes, Revision, Scan, Store};

const TABLE: &str = "thalweg/watched";
/// The key of a copy of the source's newest bookmark, which spares most files a look at the others.
const NEWEST: &str = "newest";
const MAX_NAMED_SERIES: usize = 100;

#[derive(Serialize, Deserialize)]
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

/// A file that is not as its bookmark has it.
pub(super) struct Unread<'a> {
    store: &'a dyn Store,
    source: &'a str,
    file: &'a Path,
    digest: &'a str,
    key: String,
    revision: Revision,
}

impl<'a> Unread<'a> {
    /// `file` is the path from its first wildcard on, which is the same wherever the folder is mounted.
    pub(super) async fn find(
        store: &'a dyn Store,
        source: &'a str,
        file: &'a Path,
        digest: &'a str,
    ) -> Result<Option<Self>, Problem> {
        let key = blake3::hash(file.as_os_str().as_encoded_bytes()).to_hex()[..32].to_owned();
        let own = store.scan(Scan::new(TABLE, source).only(&key)).await?;
        let is_read = own.values::<Bookmark>()?.iter().any(|own| own.digest == digest);
        Ok((!is_read).then_some(Self { store, source, file, digest, key, revision: own.revision }))
    }

    /// What to commit with the file's pass, or nothing if it is an old file under a new name.
    pub(super) async fn mark(
        self,
        pass: &Pass,
        written: DateTime<Utc>,
    ) -> Result<Option<Changes>, Problem> {
        let names = pass.series.iter().map(|payload| payload.name.clone());
        let own = Bookmark {
            file: self.file.display().to_string(),
            digest: self.digest.to_owned(),
            // A file from the future would hold up all that follow it.
            written: written.min(Utc::now()),
            window: pass.window,
            series: (names.len() <= MAX_NAMED_SERIES).then(|| names.collect()),
        };
        let mut changes = Changes::new(TABLE, self.source)?;
        changes.expect(self.revision).put(&self.key, &own)?;
        let all = Scan::new(TABLE, self.source);
        let newest = self.store.scan(all.clone().only(NEWEST)).await?.values::<Bookmark>()?;
        if newest.iter().all(|newest| newest.written <= own.written) {
            changes.put(NEWEST, &own)?;
            return Ok(Some(changes));
        }

        let mut others = self.store.scan(all.before(NEWEST).whole()).await?.values::<Bookmark>()?;
        others.retain(|other| other.file != own.file);
        if others.iter().any(|other| (&other.digest, other.written) == (&own.digest, own.written)) {
            return Ok(None);
        }
        match others.iter().find(|other| other.written > own.written && own.could_undo(other)) {
            None => Ok(Some(changes)),
            Some(Bookmark { file, .. }) => Err(Problem::new(
                Code::Invalid,
                format!("it is older than {file}, which it overlaps; touch it to apply it anyway"),
            )),
        }
    }
}
