use std::time::Duration;

use futures::TryStreamExt;
use thalweg_log::{Follow, LogExt, Pattern, Start};
use thalweg_sqlite::Options;

use crate::{File, one_event};

const NEVER: Duration = Duration::from_hours(1000);

async fn next_offset(follower: &mut Follow) -> i64 {
    let next = tokio::time::timeout(Duration::from_secs(60), follower.try_next());
    next.await.expect("the follower was not woken").unwrap().unwrap().offset
}

/// A follower whose watcher is running, and has taken its first look.
async fn waiting_follower(file: &File, poll_interval: Duration) -> Follow {
    use thalweg_log::Log;
    file.store().publish("a", &0).await.unwrap();
    let store = Options::new().poll_interval(poll_interval).open(file.path()).unwrap();
    store.wait_past(0).await.unwrap();
    let mut follower = store.follow(Pattern::all(), Start::Oldest);
    assert_eq!(next_offset(&mut follower).await, 1);
    follower
}

#[tokio::test]
async fn another_writer_wakes_a_follower_with_polling_off() {
    let file = File::new();
    let mut follower = waiting_follower(&file, NEVER).await;
    let writer = file.store();
    for _ in 0..20 {
        let offset = writer.publish("a", &0).await.unwrap();
        assert_eq!(next_offset(&mut follower).await, offset);
    }
}

#[tokio::test]
async fn polling_finds_a_commit_when_the_side_file_is_unusable() {
    let file = File::new();
    std::os::unix::fs::symlink("no/such/folder", file.folder.path().join("store.db-wake")).unwrap();
    let mut follower = waiting_follower(&file, Duration::from_millis(10)).await;
    let mut db = file.connect();
    let transaction = db.transaction().unwrap();
    file.store().append_in(&transaction, &one_event("a")).unwrap();
    transaction.commit().unwrap();
    assert_eq!(next_offset(&mut follower).await, 2);
}
