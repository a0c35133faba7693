use std::time::Duration;

use futures::{FutureExt, TryStreamExt};
use rusqlite::Connection;
use thalweg_feed::{Claim, Queue, Unit};
use thalweg_log::{Event, Log, LogExt, Pattern, Start};

use crate::{File, one_event};

fn orders(db: &Connection) -> i64 {
    db.query_one("SELECT count(*) FROM orders", [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn rows_and_events_commit_or_vanish_together() {
    let file = File::new();
    let (store, mut db) = (file.store(), file.connect());
    db.execute("CREATE TABLE orders (item)", []).unwrap();
    let mut follower = store.follow(Pattern::all(), Start::Oldest);
    assert!(follower.try_next().now_or_never().is_none());

    for (stream, commits) in [("abandoned", false), ("placed", true)] {
        let transaction = db.transaction().unwrap();
        transaction.execute("INSERT INTO orders VALUES ('rope')", []).unwrap();
        assert_eq!(store.append_in(&transaction, &one_event(stream)).unwrap().offsets, 1..2);
        assert_eq!(store.head().await, Ok(0));
        if commits {
            transaction.commit().unwrap();
        }
    }
    assert_eq!(orders(&db), 1);
    assert_eq!(follower.try_next().await.unwrap().unwrap().stream, "placed");
    assert_eq!(store.streams(&Pattern::all()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_failed_append_leaves_no_part_of_itself_in_the_transaction() {
    let file = File::new();
    let (store, mut db) = (file.store(), file.connect());
    db.execute_batch(
        "CREATE TABLE orders (item);
         CREATE TEMP TRIGGER sabotage BEFORE INSERT ON thalweg_chunks WHEN new.first = 2
         BEGIN SELECT raise(FAIL, 'no room'); END",
    )
    .unwrap();
    let mut batch = one_event("a");
    batch.push(Event::new("b", &0).unwrap()).unwrap();

    let transaction = db.transaction().unwrap();
    transaction.execute("INSERT INTO orders VALUES ('rope')", []).unwrap();
    assert!(store.append_in(&transaction, &batch).unwrap_err().to_string().contains("no room"));
    transaction.commit().unwrap();
    assert_eq!(orders(&db), 1);
    assert_eq!(store.streams(&Pattern::all()).await, Ok(vec![]));
}

#[test]
fn a_transaction_that_cannot_hold_the_event_is_refused() {
    let (file, other) = (File::new(), File::new());
    let (store, _other_store) = (file.store(), other.store());
    let elsewhere = store.append_in(&other.connect().transaction().unwrap(), &one_event("a"));
    assert!(elsewhere.unwrap_err().to_string().starts_with("the transaction is not on"));

    let mut db = file.connect();
    let ended = db.transaction().unwrap();
    ended.execute_batch("ROLLBACK").unwrap();
    let error = store.append_in(&ended, &one_event("a")).unwrap_err();
    assert_eq!(error.to_string(), "the transaction has already ended");
}

#[tokio::test]
async fn units_commit_or_vanish_with_the_transaction_and_wake_a_claimant() {
    let file = File::new();
    let (store, mut db) = (file.store(), file.connect());
    let claim = Claim::new(9, Duration::from_secs(30), 10);
    let news = store.claim("jobs", claim).await.unwrap().news;
    for (id, commits) in [("abandoned", false), ("placed", true)] {
        let transaction = db.transaction().unwrap();
        store.push_in(&transaction, "jobs", &[Unit::new(id, vec![]).into()]).unwrap();
        if commits {
            transaction.commit().unwrap();
        }
    }
    store.wait_for_news("jobs", news).await.unwrap();
    let leases = store.claim("jobs", claim).await.unwrap().leases;
    assert_eq!(leases.iter().map(|lease| &*lease.unit.id).collect::<Vec<_>>(), ["placed"]);
}
