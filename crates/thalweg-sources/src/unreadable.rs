//! The scheduled files that could not be ingested.
//!
//! Each scheduler knows its own, and copies them to the table `thalweg/unreadable`, where a command that
//! opens the store finds them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use thalweg_ingest::UnreadableFile;
use thalweg_log::Error;
use thalweg_store::{Changes, CommitError, Scan, Store};

use crate::naming::label_of;

const TABLE: &str = "thalweg/unreadable";
const SCOPE: &str = "files";

/// By the key that each has in the table.
type Rows = BTreeMap<String, UnreadableFile>;

/// The files that the schedulers on `store` could not ingest, by source and name.
pub async fn unreadable_files(store: &dyn Store) -> Result<Vec<UnreadableFile>, Error> {
    let mut files: Vec<_> = stored(store).await?.into_values().collect();
    files.sort_by(|a, b| (&a.source, &a.file).cmp(&(&b.source, &b.file)));
    Ok(files)
}

async fn stored(store: &dyn Store) -> Result<Rows, Error> {
    let page = store.scan(Scan::new(TABLE, SCOPE).whole()).await?;
    let keys = page.rows.iter().map(|(key, _)| key.to_owned());
    Ok(keys.zip(page.values()?).collect())
}

/// Where a [`Source`](crate::Source) notes what it cannot ingest. Clones share one list.
#[derive(Clone, Debug, Default)]
pub struct Failures(Arc<Mutex<BTreeMap<(String, PathBuf), UnreadableFile>>>);

impl Failures {
    /// Notes what is wrong with a file, and logs it if that is news.
    pub fn set(&self, source: &str, path: &Path, error: String) {
        let file = UnreadableFile::new(source.to_owned(), label_of(path), error);
        let before = self.0.lock().insert((source.to_owned(), path.to_owned()), file.clone());
        if before.as_ref() != Some(&file) {
            tracing::warn!("cannot ingest {path:?}: {}", file.error);
        }
    }

    /// Notes that nothing is wrong with it any more.
    pub fn clear(&self, source: &str, path: &Path) {
        self.0.lock().remove(&(source.to_owned(), path.to_owned()));
    }

    fn rows(&self) -> Rows {
        let key = |(source, path): &(String, PathBuf)| {
            let mut hasher = blake3::Hasher::new();
            hasher.update(source.as_bytes()).update(b"/");
            hasher.update(path.as_os_str().as_encoded_bytes()).finalize().to_hex()[..32].to_owned()
        };
        self.0.lock().iter().map(|(place, file)| (key(place), file.clone())).collect()
    }
}

/// Keeps the table in step with one scheduler's [`Failures`].
///
/// A scheduler that starts cannot tell its own old rows from another's, so it removes them all, and each
/// running scheduler puts back those that it misses. Otherwise it touches only rows that it wrote, and only
/// when it has news, so that two schedulers which disagree do not overwrite each other for ever.
#[derive(Default)]
pub(crate) struct Recorder {
    /// Absent until the first time.
    written: Option<Rows>,
}

impl Recorder {
    pub(crate) async fn record(
        &mut self,
        failures: &Failures,
        store: &dyn Store,
    ) -> Result<(), CommitError> {
        let own = failures.rows();
        if own.is_empty() && self.written.as_ref().is_some_and(Rows::is_empty) {
            return Ok(());
        }
        let stored = stored(store).await?;
        let written = self.written.as_ref().unwrap_or(&stored);
        let mut changes = Changes::new(TABLE, SCOPE)?;
        for key in written.keys().filter(|key| !own.contains_key(*key)) {
            changes.delete(key)?;
        }
        for (key, file) in &own {
            if !stored.contains_key(key) || written.get(key) != Some(file) {
                changes.put(key, file)?;
            }
        }
        if !changes.is_empty() {
            store.commit(changes.into()).await?;
        }
        self.written = Some(own);
        Ok(())
    }
}
