//! The rules for readers that share a consumer, and for retention.
#![allow(missing_docs)]

use std::time::Duration;

use futures::TryStreamExt;
use thalweg_log::{Consumer, Follow, Log, LogExt, Retention, Start};

use super::{batch_to, offsets, pattern, read_all};
use crate::{Engine, run::Rig};

/// The engine's clock stands still, so no hold runs out unless a test says.
const LEASE: Duration = Duration::from_millis(60);

async fn reader<E: Engine<Handle: Log>>(rig: &Rig<E>) -> Consumer<E::Handle> {
    rig.engine.open().await.consumer("c", pattern("*")).await.unwrap().with_lease(LEASE)
}

async fn next(follow: &mut Follow) -> i64 {
    follow.try_next().await.unwrap().unwrap().offset
}

pub async fn one_follower_holds_a_consumer_and_another_takes_over<E: Engine<Handle: Log>>(
    rig: Rig<E>,
) {
    rig.handle.append(batch_to(&["a"; 4])).await.unwrap();
    let [first, second, third] = [reader(&rig).await, reader(&rig).await, reader(&rig).await];
    let mut leading = first.follow().await.unwrap();
    let mut waiting = second.follow().await.unwrap();
    assert_eq!(next(&mut leading).await, 1);
    let leads = async {
        assert_eq!(third.try_hold().await, Ok(false));
        first.commit(1).await.unwrap();
        next(&mut leading).await
    };
    tokio::select! {
        biased;
        offset = next(&mut waiting) => panic!("both were given event {offset}"),
        offset = leads => assert_eq!(offset, 2),
    }

    // The first falls silent, and has not committed the second event.
    rig.clock.advance(LEASE);
    assert_eq!(next(&mut waiting).await, 2);
    assert_eq!(first.try_hold().await, Ok(false));
    second.commit(3).await.unwrap();

    drop(waiting);
    let mut last = third.follow().await.unwrap();
    assert_eq!(next(&mut last).await, 4);

    // A clone waits like any other.
    let clone = third.clone();
    let mut waiting = clone.follow().await.unwrap();
    let leads = async {
        for offset in 5..9 {
            rig.handle.append(batch_to(&["a"])).await.unwrap();
            assert_eq!(next(&mut last).await, offset);
        }
    };
    tokio::select! {
        biased;
        offset = next(&mut waiting) => panic!("both were given event {offset}"),
        () = leads => {}
    }
}

pub async fn a_hold_is_renewed_released_and_not_kept_by_a_clock_set_back<E: Engine<Handle: Log>>(
    rig: Rig<E>,
) {
    let [first, second] = [reader(&rig).await, reader(&rig).await];
    for _ in 0..5 {
        assert_eq!((first.try_hold().await, second.try_hold().await), (Ok(true), Ok(false)));
        second.release().await.unwrap();
        rig.clock.advance(LEASE / 2);
    }
    first.release().await.unwrap();
    assert_eq!(second.try_hold().await, Ok(true));
    rig.clock.rewind(Duration::from_hours(24));
    assert_eq!(first.try_hold().await, Ok(true));
}

pub async fn retention_bounds_each_stream_and_passes_no_consumer_unasked<E: Engine<Handle: Log>>(
    rig: Rig<E>,
) {
    let log = &rig.handle;
    let publish = async |streams: &[&str]| {
        for stream in streams {
            log.publish(stream, "8 bytes.").await.unwrap();
        }
    };
    let kept = async || offsets(&read_all(log, "*", Start::Oldest).await);
    let mut retention = Retention::new(pattern("kept/*"));
    retention.max_size = Some(29);
    publish(&["kept/a", "kept/b", "kept/a", "other", "kept/a", "other", "other"]).await;
    assert_eq!(retention.apply(log).await.unwrap().events, 1);

    let consumer = log.consumer("c", pattern("kept/b")).await.unwrap();
    publish(&["kept/b", "kept/b", "kept/b"]).await;
    assert_eq!(retention.apply(log).await.unwrap().held_by, ["c".to_owned()].into());
    consumer.commit(2).await.unwrap();
    retention.apply(log).await.unwrap();
    assert_eq!(kept().await, [3, 4, 5, 6, 7, 8, 9, 10]);

    rig.clock.advance(Duration::from_secs(100));
    publish(&["kept/a"]).await;
    retention.max_age = Some(Duration::from_secs(50));
    retention.force = true;
    assert_eq!(retention.apply(log).await.unwrap().overtaken, [("c".to_owned(), 3)].into());
    assert_eq!(kept().await, [4, 6, 7, 11]);
}
