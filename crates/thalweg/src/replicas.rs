//! Replicas with the view `readings`.

use std::path::Path;

use thalweg_replica::{Error, Options, Replica};

use crate::views::{READINGS, REPLICA_READINGS};

/// Opens a replica that has the view `readings`, creating it if there is none.
pub fn open_replica(path: impl AsRef<Path>) -> Result<Replica, Error> {
    Options::new().view(READINGS, REPLICA_READINGS).open(path)
}

/// Opens a replica as it is, and fails if there is none.
pub fn open_existing_replica(path: impl AsRef<Path>) -> Result<Replica, Error> {
    Options::new().create(false).open(path)
}
