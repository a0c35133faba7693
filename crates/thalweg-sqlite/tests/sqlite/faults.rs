use std::time::Duration;

use futures::{FutureExt, future::join_all};
use thalweg_feed::{Claim, Queue, Unit, Verdict};
use thalweg_log::{AppendError, Error, Log, LogExt, Pattern, Read, StorageErrorKind};
use thalweg_sqlite::Options;

use crate::{File, one_event};

#[tokio::test]
async fn a_locked_database_refuses_writes_serves_reads_and_recovers() {
    let file = File::new();
    let store = Options::new().lock_timeout(Duration::ZERO).open(file.path()).unwrap();
    let neighbour = file.connect();
    neighbour.execute_batch("BEGIN IMMEDIATE").unwrap();

    let Err(AppendError::Refused(error)) = store.publish("a", &0).await else { panic!() };
    assert!(error.is_transient() && error.to_string().contains("locked"), "{error}");
    assert_eq!(file.store().head().await, Ok(0));
    neighbour.execute_batch("ROLLBACK").unwrap();
    assert_eq!(store.publish("a", &0).await, Ok(1));
}

#[tokio::test]
async fn waiting_writes_share_a_commit_and_a_chunk() {
    let file = File::new();
    let (store, neighbour) = (file.store(), file.connect());
    neighbour.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut appends: Vec<_> = (0..50).map(|_| store.append(one_event("a"))).collect();
    assert!(appends.iter_mut().all(|append| append.now_or_never().is_none()));
    neighbour.execute_batch("ROLLBACK").unwrap();

    assert!(join_all(appends).await.iter().all(Result::is_ok));
    let chunks = neighbour.query_one("SELECT count(*) FROM thalweg_chunks", [], |row| row.get(0));
    assert_eq!(chunks, Ok(1));
}

#[tokio::test]
async fn a_write_that_fails_does_not_take_its_group_along() {
    let file = File::new();
    let (store, neighbour) = (file.store(), file.connect());
    neighbour
        .execute_batch(
            "CREATE TRIGGER sabotage BEFORE INSERT ON thalweg_streams WHEN new.name = 'bad'
             BEGIN SELECT raise(FAIL, 'no room'); END;
             BEGIN IMMEDIATE",
        )
        .unwrap();
    let mut appends = ["a", "bad", "b"].map(|stream| store.append(one_event(stream)));
    assert!(appends.iter_mut().all(|append| append.now_or_never().is_none()));
    neighbour.execute_batch("ROLLBACK").unwrap();

    let results = join_all(appends).await;
    assert!(matches!(results[..], [Ok(_), Err(AppendError::Refused(_)), Ok(_)]), "{results:?}");
    assert_eq!(store.head().await, Ok(2));
}

#[tokio::test]
async fn a_failure_during_commit_is_of_unknown_outcome() {
    let file = File::new();
    let store = file.store();
    // A deferred foreign key is the one way to make COMMIT itself fail on a healthy disk.
    file.connect()
        .execute_batch(
            "CREATE TABLE trap (id INTEGER PRIMARY KEY, other REFERENCES trap DEFERRABLE INITIALLY DEFERRED);
             CREATE TRIGGER sabotage AFTER INSERT ON thalweg_streams WHEN new.name = 'bad'
             BEGIN INSERT INTO trap VALUES (1, 2); END",
        )
        .unwrap();
    assert!(matches!(store.publish("bad", &0).await, Err(AppendError::Unknown(_))));
    assert_eq!(store.publish("a", &0).await, Ok(1));
}

#[cfg(unix)]
#[tokio::test]
async fn a_store_whose_file_is_replaced_confirms_nothing_and_tells_its_followers() {
    use futures::TryStreamExt;
    let (file, other) = (File::new(), File::new());
    let store = file.store();
    store.publish("a", &0).await.unwrap();
    store.wait_past(0).await.unwrap();
    let mut follower = store.follow(Pattern::all(), thalweg_log::Start::Oldest);
    follower.try_next().await.unwrap();
    drop(other.store());
    std::fs::rename(other.path(), file.path()).unwrap();

    assert!(follower.try_next().await.unwrap_err().to_string().contains("removed or replaced"));
    assert!(matches!(store.publish("a", &0).await, Err(AppendError::Refused(_))));
}

#[tokio::test]
async fn a_store_that_a_later_release_has_migrated_takes_no_more_writes() {
    let file = File::new();
    let store = file.store();
    store.publish("a", &0).await.unwrap();
    file.connect().execute_batch("UPDATE thalweg_meta SET format = format + 1").unwrap();

    let Err(AppendError::Refused(error)) = store.publish("a", &0).await else { panic!() };
    assert!(error.to_string().contains("upgrade Thalweg"), "{error}");
    assert!(store.push("jobs", vec![thalweg_feed::Push::json("a", &0).unwrap()]).await.is_err());
}

#[tokio::test]
async fn a_damaged_chunk_is_an_error_that_names_its_offset() {
    let file = File::new();
    let store = file.store();
    store.publish("a", "some text").await.unwrap();
    file.connect().execute("UPDATE thalweg_chunks SET data = substr(data, 1, 5)", []).unwrap();
    let Err(Error::Storage(error)) = store.read(Read::new(Pattern::all())).await else { panic!() };
    assert_eq!(error.kind, StorageErrorKind::Damaged);
    assert!(error.message.contains("offset 1"), "{error}");
}

#[tokio::test]
async fn live_work_is_not_rescued_when_the_lock_was_held_past_its_lease() {
    let file = File::new();
    let (worker, rival, long_pass) = (file.store(), file.store(), file.connect());
    let (lease, claim) = (Duration::from_secs(30), Claim::new(1, Duration::from_secs(30), 10));
    worker.push("jobs", vec![Unit::new("a", vec![]).into()]).await.unwrap();
    let ticket = worker.claim("jobs", claim).await.unwrap().leases[0].ticket;

    for _ in 0..10 {
        long_pass.execute_batch("BEGIN IMMEDIATE").unwrap();
        let mut rescue = rival.claim("jobs", claim);
        let mut renewal = worker.settle("jobs", vec![(ticket, Verdict::Renew(lease))]);
        assert!((&mut rescue).now_or_never().is_none() && (&mut renewal).now_or_never().is_none());
        file.clock.advance(3 * lease);
        long_pass.execute_batch("COMMIT").unwrap();
        assert_eq!((rescue.await.unwrap().leases, renewal.await), (vec![], Ok(vec![])));
    }
}
