//! The rules of `Store`, each named for what it shows.
#![allow(missing_docs)]

use futures::future::join_all;
use thalweg_log::{Error, Event, Log, LogExt, Pattern, Read, Start};
use thalweg_store::{Changes, Commit, CommitError, Revision, Scan, Store};

use super::{replay, scan_all};
use crate::{Engine, log::read_all, run::Rig};

fn put(table: &str, scope: &str, key: &str, value: i64) -> Changes {
    let mut changes = Changes::new(table, scope).unwrap();
    changes.put(key, &value).unwrap();
    changes
}

pub async fn a_conflict_applies_nothing<E: Engine<Handle: Store>>(rig: Rig<E>) {
    let store = rig.handle;
    store.commit(put("t", "watched", "k", 1).into()).await.unwrap();
    let commit_expecting = |revision| {
        let mut watched = Changes::new("t", "watched").unwrap();
        watched.expect(Revision(revision));
        let mut commit = Commit::from(put("t", "other", "k", 2));
        commit.add(watched).publish(Event::new("news", &0).unwrap()).unwrap();
        commit
    };

    let (table, scope) = ("t".into(), "watched".into());
    let conflict =
        CommitError::Conflict { table, scope, expected: Revision(0), actual: Revision(1) };
    assert_eq!(store.commit(commit_expecting(0)).await, Err(conflict));
    let untouched = store.scan(Scan::new("t", "other")).await.unwrap();
    assert_eq!((untouched.rows.len(), untouched.revision, untouched.head), (0, Revision(0), 1));

    assert_eq!(store.commit(commit_expecting(1)).await.unwrap().offsets, 2..4);
    assert_eq!(read_all(&store, "news", Start::Oldest).await[0].offset, 3);
    assert_eq!(store.scan(Scan::new("t", "watched")).await.unwrap().revision, Revision(1));
}

pub async fn a_commit_with_a_key_applies_once_whatever_came_between<E: Engine<Handle: Store>>(
    rig: Rig<E>,
) {
    let store = rig.handle;
    let keyed = |changes: Changes, key: &str| {
        let mut commit = Commit::from(changes);
        commit.idempotency_key(key).unwrap();
        commit
    };
    let mut first = put("t", "s", "k", 1);
    first.expect(Revision(0));
    assert!(!store.commit(keyed(first.clone(), "once")).await.unwrap().repeated);
    store.commit(put("t", "s", "k", 2).into()).await.unwrap();
    for again in [first, put("t", "s", "k", 1)] {
        let again = rig.engine.open().await.commit(keyed(again, "once")).await.unwrap();
        assert_eq!((again.offsets, again.repeated), (1..2, true));
    }
    assert_eq!(scan_all(&store, Scan::new("t", "s")).await, [("k".into(), "2".into())]);

    // These share no partition, and write no event.
    let rivals = ["a", "b", "c", "d"].map(|scope| keyed(put("thalweg/t", scope, "k", 1), "raced"));
    let outcomes = join_all(rivals.map(|commit| store.commit(commit))).await;
    assert_eq!(outcomes.into_iter().filter(|one| !one.as_ref().unwrap().repeated).count(), 1);
}

pub async fn a_consumer_moves_with_its_commit_or_neither_does<E: Engine<Handle: Store>>(
    rig: Rig<E>,
) {
    let store = std::sync::Arc::new(rig.handle);
    store.publish("a", &0).await.unwrap();
    store.consumer("c", Pattern::all()).await.unwrap();
    let page = store.read(Read::new(Pattern::all())).await.unwrap();
    let handling = |changes: Changes| {
        let mut commit = Commit::from(changes);
        commit.advance_consumer("c", 0, page.next);
        store.commit(commit)
    };
    let place = async || store.consumer_record("c").await.unwrap().cursor.offset;

    let mut stale = put("t", "s", "stale", 0);
    stale.expect(Revision(9));
    assert!(matches!(handling(stale).await, Err(CommitError::Conflict { .. })));
    assert_eq!(place().await, 0);

    let outcomes = join_all(["a", "b", "c"].map(|key| handling(put("t", "s", key, 0)))).await;
    let moved = Err(Error::ConsumerMoved { name: "c".into(), offset: 1 }.into());
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == moved).count(), 2, "{outcomes:?}");
    assert_eq!((place().await, scan_all(&store, Scan::new("t", "s")).await.len()), (1, 1));
}

pub async fn values_return_exactly_and_keys_sort_bytewise<E: Engine<Handle: Store>>(rig: Rig<E>) {
    let keys = ["10", "9", "B", "a", "a b", "a\"\\", "é", "\u{FFFD}", "\u{10000}"];
    let value = r#"{"z":1.10,"a":"\u0000"}"#;
    let mut changes = Changes::new("t", "s").unwrap();
    for key in keys.iter().rev() {
        changes.put_json(key, value).unwrap();
    }
    rig.handle.commit(changes.into()).await.unwrap();

    let store = rig.engine.open().await;
    let expected = keys.map(|key| (key.to_owned(), value.to_owned()));
    assert_eq!(scan_all(&store, Scan::new("t", "s").max_bytes(1)).await, expected);
    assert_eq!(scan_all(&store, Scan::new("t", "s").only("a")).await, expected[3..4]);
}

pub async fn private_tables_write_no_change_events<E: Engine<Handle: Store>>(rig: Rig<E>) {
    let store = rig.handle;
    assert!(store.commit(put("thalweg/t", "s", "k", 1).into()).await.unwrap().offsets.is_empty());
    assert_eq!(scan_all(&store, Scan::new("thalweg/t", "s")).await.len(), 1);
    assert_eq!(store.head().await, Ok(0));
}

pub async fn a_large_commit_marks_only_its_end<E: Engine<Handle: Store>>(rig: Rig<E>) {
    let store = rig.handle;
    let mut commit = Commit::new();
    for scope in ["a", "b"] {
        let mut changes = Changes::new("t", scope).unwrap();
        for n in 0..5000 {
            changes
                .put(&n.to_string(), &"x".repeat(if n < 3 { (512 << 10) - 2 } else { 40 }))
                .unwrap();
        }
        assert!(changes.put("too large", &"x".repeat(512 << 10)).is_err());
        commit.add(changes);
    }
    let events = store.commit(commit).await.unwrap().offsets.count();
    assert!((3..100).contains(&events), "{events} events");

    let states = replay(&store, "t").await;
    assert_eq!(states.iter().map(|rows| rows.len()).collect::<Vec<_>>(), [10_000]);
    assert_eq!(scan_all(&store, Scan::new("t", "b")).await.len(), 5000);
}

pub async fn a_scan_is_one_snapshot_with_the_head<E: Engine<Handle: Store>>(rig: Rig<E>) {
    let writer = rig.engine.open().await;
    let writing = tokio::spawn(async move {
        for n in 1..=100 {
            writer.commit(put("t", "s", &n.to_string(), n).into()).await.unwrap();
        }
    });
    let mut head = 0;
    while head < 100 {
        let page = rig.handle.scan(Scan::new("t", "s")).await.unwrap();
        head = page.head;
        assert_eq!((page.rows.len() as i64, page.revision), (head, Revision(head)));
        tokio::task::yield_now().await;
    }
    writing.await.unwrap();
}

pub async fn racing_increments_lose_no_update<E: Engine<Handle: Store>>(rig: Rig<E>) {
    async fn increment(store: impl Store) {
        loop {
            let page = store.scan(Scan::new("t", "s")).await.unwrap();
            let count: i64 = page.rows.last().map_or(0, |(_, value)| value.parse().unwrap());
            let mut changes = put("t", "s", "count", count + 1);
            changes.expect(page.revision);
            match store.commit(changes.into()).await {
                Err(CommitError::Conflict { .. }) => {}
                result => return result.map(drop).unwrap(),
            }
        }
    }
    let stores = [rig.engine.open().await, rig.handle];
    join_all((0..30).map(|n| tokio::spawn(increment(stores[n % 2].clone())))).await;
    assert_eq!(scan_all(&stores[0], Scan::new("t", "s")).await, [("count".into(), "30".into())]);
}

pub async fn a_read_can_pass_over_change_events_and_their_trims<E: Engine<Handle: Store>>(
    rig: Rig<E>,
) {
    use thalweg_log::{LogExt, Pattern, Read, Trim};
    let store = rig.handle;
    let mut changes = Changes::new("t", "s").unwrap();
    changes.put("k", &1).unwrap();
    // Once with few streams and once with many, which an engine may read in different ways.
    for streams in [1, 40] {
        let after = store.head().await.unwrap();
        for stream in 0..streams {
            store.commit(changes.clone().into()).await.unwrap();
            store.publish(&format!("t{stream}"), &0).await.unwrap();
        }
        store.trim(Trim::through("thalweg/*".parse().unwrap(), after + 1)).await.unwrap();
        for pattern in [Pattern::all(), "t*".parse().unwrap()] {
            let mut read = Read::new(pattern).after(after);
            read.skips_reserved = true;
            let offsets =
                store.read(read).await.unwrap().events.into_iter().map(|event| event.offset);
            assert!(offsets.eq((1..=streams).map(|n| after + 2 * n)));
        }
    }
}
