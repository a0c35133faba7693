//! The engine as a [`Queue`].

mod push;
mod run;
mod table;

use async_trait::async_trait;
use rusqlite::Transaction;
use thalweg_feed::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, FeedError, FeedErrorKind, Guarantees, Push,
    Pushed, Queue, Selection, Ticket, UnitInfo, Verdict,
    engine::{self, UnitTable},
};
use thalweg_log::{AppendError, Error, StorageErrorKind};

use self::table::SqlTable;
pub(crate) use self::{
    run::{Run, run_columns},
    table::{checksum_of, content_in},
};
use crate::{SqliteStore, error::Result, meta::Meta, transaction::Writes};

impl SqliteStore {
    /// Pushes inside the application's own transaction on the same file, so that its rows and the
    /// units commit or vanish together. All that [`append_in`](Self::append_in) says holds here
    /// too.
    pub fn push_in(
        &self,
        transaction: &Transaction<'_>,
        feed: &str,
        units: &[Push],
    ) -> Result<Vec<Pushed>, FeedError> {
        engine::check_push(feed, units)?;
        let pushed =
            self.write_in(transaction, |writes| push::push(writes.db, feed, units, writes.now_ms));
        pushed.map_err(|fault| feed_error(fault.0.into()))
    }

    /// Returns what `work` does, and the news as it left them.
    async fn write_feed<T: Send + 'static>(
        &self,
        mut work: impl FnMut(&Writes<'_>) -> Result<T> + Send + 'static,
    ) -> Result<(T, i64), FeedError> {
        let written = self
            .0
            .writer
            .write(move |writes| Ok((work(writes)?, Meta::load(writes.db)?.feed_news)));
        written.await.map_err(feed_error).inspect(|(_, news)| self.0.watermarks.feeds.raise(*news))
    }

    async fn write_table<T: Send + 'static>(
        &self,
        feed: &str,
        work: impl Fn(&mut SqlTable<'_>, i64) -> Result<T> + Send + 'static,
    ) -> Result<(T, i64), FeedError> {
        let feed = feed.to_owned();
        self.write_feed(move |writes| {
            SqlTable::with(writes.db, &feed, |table| work(table, writes.now_ms))
        })
        .await
    }

    async fn read_feed<T: Send + 'static>(
        &self,
        feed: &str,
        query: impl FnOnce(&mut SqlTable<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, FeedError> {
        let feed = feed.to_owned();
        self.0
            .readers
            .read(move |db| SqlTable::with(db, &feed, query))
            .await
            .map_err(|error| feed_error(error.into()))
    }
}

fn feed_error(error: AppendError) -> FeedError {
    let kind = match &error {
        AppendError::Unknown(_) => FeedErrorKind::Retryable,
        AppendError::Refused(Error::Storage(storage)) => match storage.kind {
            StorageErrorKind::Unavailable | StorageErrorKind::Full => FeedErrorKind::Retryable,
            _ => FeedErrorKind::Fatal,
        },
        AppendError::Refused(_) => FeedErrorKind::Refused,
    };
    FeedError::new(kind, error.to_string())
}

#[async_trait]
impl Queue for SqliteStore {
    fn backend(&self) -> &str {
        "sqlite"
    }

    async fn guarantees(&self) -> Result<Guarantees, FeedError> {
        Ok(Guarantees::FULL.durable(self.0.options.file.sync))
    }

    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<Vec<Pushed>, FeedError> {
        engine::check_push(feed, &units)?;
        let feed = feed.to_owned();
        self.write_feed(move |writes| push::push(writes.db, &feed, &units, writes.now_ms))
            .await
            .map(|(pushed, _)| pushed)
    }

    async fn push_once(
        &self,
        feed: &str,
        sender: &str,
        sequence: i64,
        units: Vec<Push>,
    ) -> Result<bool, FeedError> {
        engine::check_push_once(feed, sender, &units)?;
        let (feed, sender) = (feed.to_owned(), sender.to_owned());
        let pushing = self.write_feed(move |writes| {
            push::push_once(writes.db, &feed, &sender, sequence, &units, writes.now_ms)
        });
        Ok(pushing.await?.0)
    }

    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        let (mut claimed, news) = self
            .write_table(feed, move |table, now_ms| engine::claim(table, &claim, now_ms))
            .await?;
        claimed.news = news;
        Ok(claimed)
    }

    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        Ok(self
            .write_table(feed, move |table, now_ms| engine::settle(table, &verdicts, now_ms))
            .await?
            .0)
    }

    async fn wait_for_news(&self, _feed: &str, news: i64) -> Result<(), FeedError> {
        self.watch().map_err(|error| feed_error(error.into()))?.feeds.wait_past(news).await;
        Ok(())
    }

    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        let clock = self.0.options.clock.clone();
        self.read_feed(feed, move |table| {
            engine::depth(clock.millis(), table.is_paused(), |stage, due_ms| {
                table.count(stage, due_ms)
            })
        })
        .await
    }

    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        let names = self.0.readers.read(|db| {
            let mut statement =
                db.prepare_cached("SELECT name FROM thalweg_feeds ORDER BY name")?;
            Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        });
        names.await.map_err(|error| feed_error(error.into()))
    }

    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        self.read_feed(feed, move |table| engine::dead_letters(table, after, limit)).await
    }

    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self.write_table(feed, move |table, _| engine::redrive(table, &which)).await?.0)
    }

    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self.write_table(feed, move |table, _| engine::purge(table, &which)).await?.0)
    }

    async fn inspect(&self, feed: &str, which: Selection) -> Result<Vec<UnitInfo>, FeedError> {
        let clock = self.0.options.clock.clone();
        self.read_feed(feed, move |table| engine::inspect(table, which, clock.millis())).await
    }

    async fn cancel(&self, feed: &str, numbers: Vec<i64>) -> Result<u64, FeedError> {
        Ok(self.write_table(feed, move |table, _| engine::cancel(table, &numbers)).await?.0)
    }

    async fn set_paused(&self, feed: &str, is_paused: bool) -> Result<(), FeedError> {
        engine::check_push(feed, &[])?;
        let feed = feed.to_owned();
        let sql = "INSERT INTO thalweg_feeds (name, is_paused) VALUES (?1, ?2)
            ON CONFLICT (name) DO UPDATE SET is_paused = ?2";
        let set = move |writes: &Writes<'_>| {
            writes.db.execute(sql, (&feed, is_paused))?;
            SqlTable::with(writes.db, &feed, SqlTable::wake_claimants)
        };
        self.write_feed(set).await.map(drop)
    }
}
