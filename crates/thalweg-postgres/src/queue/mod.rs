//! The engine as a [`Queue`].

mod calls;
mod claim;
mod front;
mod keys;
mod push;
mod table;

use async_trait::async_trait;
use thalweg_feed::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, FeedError, Guarantees, Push, Pushed, Queue,
    Selection, Ticket, UnitInfo, Verdict, engine,
};
use tokio_postgres::Transaction;

pub(crate) use self::{
    front::Fronts,
    keys::KeyFloors,
    table::{content_columns, content_in, state_columns, state_in},
};
use crate::{PostgresStore, statement::sql, text::bound};

impl PostgresStore {
    /// Pushes inside the application's own transaction on the same database, so that its rows and the
    /// units commit or vanish together. After an error, or if this future is dropped before it
    /// ends, the transaction is as it was.
    ///
    /// Unlike [`append_in`](Self::append_in) it holds up nobody, but for others who push to a feed that
    /// it is the first to use, and those who push or finish a unit of the same key. A worker renews no
    /// lease while it waits so: with a key, call this last and commit at once.
    ///
    /// Workers hear of it at their next poll, or when you
    /// [`notify`](Self::notify).
    pub async fn push_in(
        &self,
        transaction: &Transaction<'_>,
        feed: &str,
        units: &[Push],
    ) -> Result<Vec<Pushed>, FeedError> {
        engine::check_push(feed, units)?;
        Ok(self
            .db
            .join(transaction, async |session| push::push(session, feed, units).await)
            .await?)
    }
}

#[async_trait]
impl Queue for PostgresStore {
    fn backend(&self) -> &str {
        "postgres"
    }

    async fn guarantees(&self) -> Result<Guarantees, FeedError> {
        Ok(Guarantees::FULL.durable(self.is_durable))
    }

    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<Vec<Pushed>, FeedError> {
        engine::check_push(feed, &units)?;
        let feed = feed.to_owned();
        let pushing = self.detach(|db| async move {
            db.persist(|| async { push::push(db.write().await?, &feed, &units).await }).await
        });
        Ok(pushing.await?)
    }

    async fn push_once(
        &self,
        feed: &str,
        sender: &str,
        sequence: i64,
        units: Vec<Push>,
    ) -> Result<bool, FeedError> {
        engine::check_push_once(feed, sender, &units)?;
        let once = || push::push_once(&self.db, feed, sender, sequence, &units);
        Ok(self.db.persist(once).await?)
    }

    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        Ok(self.db.persist(|| claim::claim(&self.db, bound(feed), &claim)).await?)
    }

    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        Ok(self.db.persist(|| calls::settle(&self.db, bound(feed), &verdicts)).await?)
    }

    /// News is counted after its commit, and not at all by a writer that dies in between. So the wait
    /// also ends with each poll.
    async fn wait_for_news(&self, _feed: &str, news: i64) -> Result<(), FeedError> {
        _ = tokio::time::timeout(self.db.options.poll_interval, self.watch().feeds.wait_past(news))
            .await;
        Ok(())
    }

    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        Ok(self.db.persist(|| calls::depth(&self.db, bound(feed))).await?)
    }

    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        let read = || async {
            self.db
                .read()
                .await?
                .finish([sql!("SELECT name FROM thalweg.feeds ORDER BY name")])
                .await
        };
        let [names] = self.db.persist(read).await?;
        Ok(names.iter().map(|row| row.get(0)).collect())
    }

    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        Ok(self.db.persist(|| calls::dead_letters(&self.db, bound(feed), after, limit)).await?)
    }

    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self.db.persist(|| calls::redrive(&self.db, bound(feed), &which)).await?)
    }

    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self.db.persist(|| calls::purge(&self.db, bound(feed), &which)).await?)
    }

    async fn inspect(&self, feed: &str, which: Selection) -> Result<Vec<UnitInfo>, FeedError> {
        Ok(self.db.persist(|| calls::inspect(&self.db, bound(feed), which)).await?)
    }

    async fn cancel(&self, feed: &str, numbers: Vec<i64>) -> Result<u64, FeedError> {
        Ok(self.db.persist(|| calls::cancel(&self.db, bound(feed), &numbers)).await?)
    }

    async fn set_paused(&self, feed: &str, is_paused: bool) -> Result<(), FeedError> {
        engine::check_push(feed, &[])?;
        Ok(self.db.persist(|| calls::set_paused(&self.db, feed, is_paused)).await?)
    }
}
