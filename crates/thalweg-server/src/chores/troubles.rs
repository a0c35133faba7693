//! The watched files that could not be ingested.
//!
//! Each server knows its own, and copies them to the table `thalweg/unreadable`, where a command that
//! opens the store finds them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use thalweg_api::{Problem, UnreadableFile};
use thalweg_formats::label_of;
use thalweg_store::{Changes, Scan, Store};

const TABLE: &str = "thalweg/unreadable";
const SCOPE: &str = "files";

/// By the key that each has in the table.
type Rows = BTreeMap<String, UnreadableFile>;

/// The watched files that the servers on `store` could not ingest, by source and name.
pub async fn unreadable_files(store: &dyn Store) -> Result<Vec<UnreadableFile>, Problem> {
    let mut files: Vec<_> = stored(store).await?.into_values().collect();
    files.sort_by(|a, b| (&a.source, &a.file).cmp(&(&b.source, &b.file)));
    Ok(files)
}

async fn stored(store: &dyn Store) -> Result<Rows, Problem> {
    let page = store.scan(Scan::new(TABLE, SCOPE).whole()).await?;
    let keys = page.rows.iter().map(|(key, _)| key.to_owned());
    Ok(keys.zip(page.values()?).collect())
}

/// This server's own.
#[derive(Default)]
pub(crate) struct Troubles(Mutex<BTreeMap<(String, PathBuf), UnreadableFile>>);

impl Troubles {
    pub(crate) fn count(&self) -> usize {
        self.0.lock().len()
    }

    pub(super) fn set(&self, source: &str, path: &Path, error: String) {
        let trouble = UnreadableFile::new(source.to_owned(), label_of(path), error);
        let before = self.0.lock().insert((source.to_owned(), path.to_owned()), trouble.clone());
        if before.as_ref() != Some(&trouble) {
            tracing::warn!("cannot ingest {path:?}: {}", trouble.error);
        }
    }

    pub(super) fn clear(&self, source: &str, path: &Path) {
        self.0.lock().remove(&(source.to_owned(), path.to_owned()));
    }

    fn rows(&self) -> Rows {
        let key = |(source, path): &(String, PathBuf)| {
            let mut hasher = blake3::Hasher::new();
            hasher.update(source.as_bytes()).update(b"/");
            hasher.update(path.as_os_str().as_encoded_bytes()).finalize().to_hex()[..32].to_owned()
        };
        self.0.lock().iter().map(|(place, trouble)| (key(place), trouble.clone())).collect()
    }
}

/// Keeps the table in step with one server's [`Troubles`].
///
/// A server that starts cannot tell its own old rows from another's, so it removes them all, and each
/// running server puts back those that it misses. Otherwise it touches only rows that it wrote, and only
/// when it has news, so that two servers which disagree do not overwrite each other for ever.
#[derive(Default)]
pub(super) struct Recorder {
    /// Absent until the first time.
    written: Option<Rows>,
}

impl Recorder {
    pub(super) async fn record(
        &mut self,
        troubles: &Troubles,
        store: &dyn Store,
    ) -> Result<(), Problem> {
        let own = troubles.rows();
        if own.is_empty() && self.written.as_ref().is_some_and(Rows::is_empty) {
            return Ok(());
        }
        let stored = stored(store).await?;
        let written = self.written.as_ref().unwrap_or(&stored);
        let mut changes = Changes::new(TABLE, SCOPE)?;
        for key in written.keys().filter(|key| !own.contains_key(*key)) {
            changes.delete(key)?;
        }
        for (key, trouble) in &own {
            if !stored.contains_key(key) || written.get(key) != Some(trouble) {
                changes.put(key, trouble)?;
            }
        }
        if !changes.is_empty() {
            store.commit(changes.into()).await?;
        }
        self.written = Some(own);
        Ok(())
    }
}
