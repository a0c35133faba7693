//! Whole stores, out and in.

mod dump;
mod load;

use async_trait::async_trait;
use thalweg_dump::{Dump, Error, Sink, Source};

use crate::PostgresStore;

/// A copy goes at the pace of its other end.
const NO_HURRY: &str =
    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0";

#[async_trait]
impl Dump for PostgresStore {
    async fn dump(&self, mut sink: Sink) -> Result<Sink, Error> {
        let mut session = self.db.read().await?;
        session.script(NO_HURRY).await?;
        dump::dump(&mut session, &mut sink).await?;
        session.finish([]).await?;
        Ok(sink)
    }

    async fn load(&self, mut source: Source) -> Result<(), Error> {
        let mut session = self.db.write().await?;
        session.script(NO_HURRY).await?;
        let mut loader = load::Loader::new(session).await?;
        while let Some(records) = source.next().await? {
            loader.add(&records).await?;
        }
        Ok(loader.finish().await?)
    }
}
