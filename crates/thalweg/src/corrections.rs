//! The store's side of corrections that are made on replicas.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use thalweg_ingest::{Target, apply_write};
use thalweg_store::Changes;
use thalweg_sync::{Applier, PullError, Verdict, Write};

/// The [`Applier`] for the table `readings`, which a [`Server`](thalweg_sync::Server) of your own needs before
/// anyone may write to that.
pub struct Corrections(Arc<dyn Target>);

impl Corrections {
    /// Makes them on `target`, which must be on the server's store.
    pub fn new(target: Arc<dyn Target>) -> Self {
        Self(target)
    }
}

#[async_trait]
impl Applier for Corrections {
    async fn apply(&self, write: &Write, receipt: Changes) -> Result<Verdict, PullError> {
        apply_write(&*self.0, write, receipt).await.map_err(PullError::new)
    }
}

impl fmt::Debug for Corrections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Corrections").finish_non_exhaustive()
    }
}
