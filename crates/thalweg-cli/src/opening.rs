//! Opening stores and replicas, with a bar while an older one is migrated.

use std::{path::Path, sync::Arc};

use thalweg::{
    Database, OpenError, Options,
    replica::{Error, Replica},
};

use crate::output::Progress;

pub(crate) async fn store(options: Options, url: &str) -> Result<Database, OpenError> {
    // The store keeps its options, and must not keep the bar.
    let progress = Arc::new(Progress::start("opening the store".into()));
    let bar = Arc::downgrade(&progress);
    let show = move |done| {
        if let Some(bar) = bar.upgrade() {
            bar.set(done);
            bar.note("upgrading its format".into());
        }
    };
    options.on_upgrade(show).open(url).await
}

pub(crate) fn replica(path: impl AsRef<Path>) -> Result<Replica, Error> {
    let _progress = Progress::start("opening the replica".into());
    thalweg::open_replica(path)
}

pub(crate) fn existing_replica(path: impl AsRef<Path>) -> Result<Replica, Error> {
    let _progress = Progress::start("opening the replica".into());
    thalweg::open_existing_replica(path)
}
