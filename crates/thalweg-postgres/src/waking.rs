//! Hearing of other processes' commits.
//!
//! A writer notifies just after it commits. A notification is lost while the listener reconnects, and
//! never comes through a transaction pooler, so the counters are also read on a timer.

use std::{future::poll_fn, sync::Arc, time::Duration};

use thalweg_log::engine::Watermark;
use tokio::time::sleep;
use tokio_postgres::AsyncMessage;

use crate::{
    connection::is_direct,
    db::Db,
    deadline::briefly,
    error::Result,
    statement::{Statement, only, sql},
};

const POOLED_POLL: Duration = Duration::from_millis(100);
const RECONNECT: Duration = Duration::from_millis(250);

/// What this process knows to be committed.
#[derive(Debug, Default)]
pub(crate) struct Watermarks {
    pub(crate) head: Watermark,
    pub(crate) feeds: Watermark,
}

pub(crate) const FEED_NEWS: &str =
    "SELECT last_value - (NOT is_called)::int FROM thalweg.feed_news";

fn channel(db: &Db) -> String {
    format!("thalweg_{}", db.schema)
}

/// It reads the head itself, so it tells no lie after a commit that failed.
pub(crate) fn log_notice(db: &Db) -> Statement<'static> {
    sql!("SELECT thalweg.notify_of_head($1)", channel(db))
}

pub(crate) fn feed_notice(db: &Db) -> Statement<'static> {
    sql!("SELECT pg_notify($1, 'feeds ' || nextval('thalweg.feed_news'))", channel(db))
}

pub(crate) async fn watch(db: Arc<Db>, watermarks: Arc<Watermarks>) {
    let listening = async {
        loop {
            _ = listen(&db, &watermarks).await;
            sleep(RECONNECT).await;
        }
    };
    let polling = async {
        loop {
            refresh(&db, &watermarks).await;
            sleep(db.options.poll_interval).await;
        }
    };
    tokio::join!(listening, polling);
}

async fn listen(db: &Db, watermarks: &Watermarks) -> Result<()> {
    let (client, mut wire) = db.connector.open().await?;
    let subscribing = async {
        let silence = db.options.silence;
        // A pooler could leave a `LISTEN` on a connection that it then gives to others.
        if !is_direct(&client, &db.connector, silence).await? {
            loop {
                refresh(db, watermarks).await;
                sleep(POOLED_POLL).await;
            }
        }
        briefly(silence, client.batch_execute(&format!("LISTEN \"{}\"", channel(db)))).await?;
        refresh(db, watermarks).await;
        // Only a question shows that the connection has gone silent.
        loop {
            sleep(2 * silence).await;
            briefly(silence, client.batch_execute("")).await?;
        }
    };
    let hearing = async {
        while let Some(message) = poll_fn(|cx| wire.poll_message(cx)).await {
            if let AsyncMessage::Notification(notice) = message?
                && let Some((topic, level)) = notice.payload().split_once(' ')
            {
                let mark = if topic == "log" { &watermarks.head } else { &watermarks.feeds };
                mark.raise(level.parse().unwrap_or(0));
            }
        }
        Ok(())
    };
    tokio::select! {
        ended = subscribing => ended,
        ended = hearing => ended,
    }
}

async fn refresh(db: &Db, watermarks: &Watermarks) {
    let read = || async {
        let statements = [sql!("SELECT head FROM thalweg.head()"), sql!(FEED_NEWS)];
        let [head, feeds] = db.read().await?.finish(statements).await?;
        Ok((only(&head)?.get(0), only(&feeds)?.get(0)))
    };
    let (head, feeds) = (watermarks.head.get(), watermarks.feeds.get());
    // If the store cannot be read, wake everyone, so that their own reads report why.
    let stored = db.persist(read).await.unwrap_or((head + 1, feeds + 1));
    watermarks.head.observe(head, stored.0);
    watermarks.feeds.observe(feeds, stored.1);
}
