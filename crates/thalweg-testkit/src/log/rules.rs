//! The rules of `Log`, each named for what it shows.
#![allow(missing_docs)]

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future::join_all};
use thalweg_log::{
    AppendError, Appended, Batch, Error, Event, IDEMPOTENCY_WINDOW, Log, LogExt, Pattern, Read,
    Start, StreamEvent, StreamInfo, Trim,
};

pub use super::sharing::*;
use super::{batch_to, offsets, pattern, read_all};
use crate::{Engine, TestClock, run::Rig};

pub async fn an_event_returns_as_it_was_published<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let log = rig.handle;
    assert_eq!(log.head().await, Ok(0));
    assert_eq!(log.publish("a", &("é\0", 0.1)).await, Ok(1));
    let raw = Event::from_json("b/é", r#"{ "z": 1.10, "a": "\u0000 " }"#).unwrap();
    assert_eq!(log.publish_event(raw.with_key("k").with_parent(1)).await, Ok(2));

    let now = rig.clock.seconds();
    let first = StreamEvent::new(1, "a", r#"["é\u0000",0.1]"#.into(), now);
    let mut second = StreamEvent::new(2, "b/é", r#"{"z":1.10,"a":"\u0000 "}"#.into(), now);
    (second.key, second.parent) = (Some("k".into()), Some(1));
    assert_eq!(read_all(&rig.engine.open().await, "*", Start::Oldest).await, [first, second]);
}

pub async fn bad_events_are_refused_and_take_no_offset<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let log = rig.handle;
    let event = || Event::new("a", &0).unwrap();
    for (result, cause) in [
        (log.publish("", &0).await, "empty"),
        (log.publish(&"a".repeat(513), &0).await, "512"),
        (log.publish("thalweg/rows/a", &0).await, "reserved"),
        (log.publish("a", &"x".repeat(1 << 20)).await, "1048576"),
        (log.publish("a", &[Some(f64::NAN)]).await, "NaN"),
        (log.publish_event(event().with_key("\n")).await, "control character"),
        (log.publish_event(event().with_parent(0)).await, "parent"),
    ] {
        let Err(AppendError::Refused(error)) = result else { panic!("{cause}: {result:?}") };
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(log.append(Batch::new()).await, Ok(Appended::stored(1..1)));
    assert_eq!(log.publish(&"a".repeat(512), &"x".repeat((1 << 20) - 2)).await, Ok(1));
    assert_eq!(read_all(&log, "*", Start::Oldest).await[0].payload.len(), 1 << 20);
}

pub async fn an_append_is_limited_to_64_mib<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let mebibyte = Event::new("a", &"x".repeat((1 << 20) - 3)).unwrap();
    let mut full = Batch::new();
    for _ in 0..64 {
        full.push(mebibyte.clone()).unwrap();
    }
    let mut over = full.clone();
    over.push(Event::new("a", &0).unwrap()).unwrap();
    let refusal = rig.handle.append(over).await.unwrap_err();
    assert!(matches!(refusal, AppendError::Refused(_)) && refusal.to_string().contains("67108864"));
    assert_eq!(rig.handle.append(full).await, Ok(Appended::stored(1..65)));
}

pub async fn a_page_is_bounded_but_never_empty_before_the_end<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let log = rig.handle;
    log.append(batch_to(&["a", "a", "a", "b"])).await.unwrap();
    let read = || Read::new(pattern("a"));
    for (request, expected, next) in [
        (read().max_events(2), vec![1, 2], 2),
        (read().max_bytes(5), vec![1, 2], 2),
        (read().max_bytes(0).max_events(0), vec![1], 1),
        (read().after(1), vec![2, 3], 4),
        (read().after(3), vec![], 4),
        (read().after(4), vec![], 4),
    ] {
        let page = log.read(request).await.unwrap();
        assert_eq!((offsets(&page.events), page.next.offset, page.head), (expected, next, 4));
    }
    for offset in [5, i64::MAX] {
        assert_eq!(log.read(read().after(offset)).await, Err(Error::PastHead { offset, head: 4 }));
    }
}

pub async fn large_interleaved_batches_read_in_order_from_anywhere<E: Engine<Handle: Log>>(
    rig: Rig<E>,
) {
    let log = rig.handle;
    let stream_of = |n: i64| ["s/a", "s/b", "t", "s/a", "s/a"][(n * n / 7 % 5) as usize];
    let mut batch = Batch::new();
    for n in 1..=3000 {
        batch.push(Event::new(stream_of(n), &(n, "x".repeat(900))).unwrap()).unwrap();
    }
    log.append(batch).await.unwrap();
    log.trim(Trim::through(pattern("s/b"), 1500)).await.unwrap();

    for streams in ["*", "s/*", "s/b"] {
        for after in [1500, 1501, 2222, 2999] {
            let expected: Vec<_> =
                (after + 1..=3000).filter(|&n| pattern(streams).matches(stream_of(n))).collect();
            let events = read_all(&log, streams, Start::After(after)).await;
            assert_eq!(offsets(&events), expected, "{streams} after {after}");
            for event in events {
                assert_eq!(event.payload_as::<(i64, String)>().unwrap().0, event.offset);
                assert_eq!(event.stream, stream_of(event.offset));
            }
        }
    }
}

pub async fn a_pattern_reads_only_its_streams_however_many<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let log = rig.handle;
    let names: Vec<_> = (0..300).map(|n| format!("{}/{}", ["a_", "ab"][n % 2], n % 150)).collect();
    log.append(batch_to(&names.iter().map(String::as_str).collect::<Vec<_>>())).await.unwrap();
    let odd: Vec<_> = (1..300).step_by(2).collect();
    assert_eq!(offsets(&read_all(&log, "a_*", Start::Oldest).await), odd);
    assert_eq!(log.streams(&pattern("a_*")).await.unwrap().len(), 75);
    assert_eq!(read_all(&log, "A*", Start::Oldest).await, []);
    for (streams, expected) in [("*/149", vec![150, 300]), ("*_/14*8", vec![149, 299])] {
        assert_eq!(offsets(&read_all(&log, streams, Start::Oldest).await), expected);
        assert_eq!(log.streams(&pattern(streams)).await.unwrap().len(), 1);
    }
    assert_eq!(read_all(&log, "a[*]*", Start::Oldest).await, []);

    log.trim(Trim::through(pattern("ab/149"), 300)).await.unwrap();
    assert_eq!(offsets(&read_all(&log, "a_*", Start::After(0)).await), odd);
    let overtaken = log.read(Read::new(pattern("ab*")).after(0)).await;
    assert!(matches!(overtaken, Err(Error::Trimmed { floor: 300, .. })), "{overtaken:?}");
}

pub async fn an_idempotency_key_holds_for_24_hours<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let mut batch = batch_to(&["a", "b"]);
    batch.idempotency_key("once").unwrap();
    let mut first_only = batch.clone();
    first_only.expect_last("a", 0).unwrap();
    assert_eq!(rig.handle.append(first_only.clone()).await, Ok(Appended::stored(1..3)));

    let log = rig.engine.open().await;
    rig.clock.advance(IDEMPOTENCY_WINDOW);
    assert_eq!(log.append(first_only).await, Ok(Appended::repeated(1..3)));
    rig.clock.advance(Duration::from_secs(1));
    assert_eq!(log.append(batch.clone()).await, Ok(Appended::stored(3..5)));
    assert_eq!(log.append(batch).await, Ok(Appended::repeated(3..5)));
}

pub async fn one_of_many_racing_for_an_offset_wins<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let logs = [rig.engine.open().await, rig.handle];
    let mut batch = batch_to(&["other", "a"]);
    batch.expect_last("a", 0).unwrap();
    let results = join_all((0..16).map(|n| logs[n % 2].append(batch.clone()))).await;
    let lost = Error::UnexpectedOffset { stream: "a".into(), expected: 0, actual: 2 };
    let losers = results.iter().filter(|result| **result == Err(lost.clone().into()));
    assert_eq!(losers.count(), 15, "{results:?}");
    assert_eq!(logs[0].head().await, Ok(2));
}

pub async fn time_never_runs_backwards<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let start = rig.clock.seconds();
    rig.handle.publish("a", &0).await.unwrap();
    rig.handle.trim(Trim::through(Pattern::all(), 1)).await.unwrap();
    rig.clock.rewind(Duration::from_secs(3600));
    let log = rig.engine.open().await;
    log.publish("b", &0).await.unwrap();
    assert_eq!(read_all(&log, "b", Start::Oldest).await[0].created_at, start);
}

pub async fn offsets_survive_trimming_everything<E: Engine<Handle: Log>>(rig: Rig<E>) {
    rig.handle.append(batch_to(&["a", "a"])).await.unwrap();
    let trimmed = rig.handle.trim(Trim::older_than(Pattern::all(), Duration::ZERO)).await;
    assert_eq!(trimmed.unwrap().events, 2);

    let log = rig.engine.open().await;
    let empty = StreamInfo::new("a".into(), 0, None, 2);
    assert_eq!(log.streams(&Pattern::all()).await, Ok(vec![empty]));
    let mut batch = batch_to(&["a"]);
    batch.expect_last("a", 2).unwrap();
    assert_eq!(log.append(batch).await, Ok(Appended::stored(3..4)));
}

pub async fn resuming_below_a_floor_names_it<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let log = rig.handle;
    log.append(batch_to(&["a", "a", "b", "a"])).await.unwrap();
    log.trim(Trim::through(pattern("a"), 3)).await.unwrap();

    let trimmed = Error::Trimmed { stream: "a".into(), floor: 2, after: 1 };
    assert_eq!(log.read(Read::new(Pattern::all()).after(1)).await, Err(trimmed.clone()));
    let followed: Vec<_> = log.follow(pattern("a"), Start::After(1)).collect().await;
    assert_eq!(followed, [Err(trimmed)]);
    assert_eq!(offsets(&read_all(&log, "*", Start::After(2)).await), [3, 4]);
    assert_eq!(offsets(&read_all(&log, "b", Start::After(0)).await), [3]);
}

pub async fn a_reader_from_the_oldest_passes_old_floors_but_not_new_ones<E: Engine<Handle: Log>>(
    rig: Rig<E>,
) {
    let log = rig.handle;
    log.append(batch_to(&["a", "a", "a", "b", "b"])).await.unwrap();
    log.trim(Trim::through(pattern("b"), 4)).await.unwrap();

    let read = Read::new(Pattern::all()).max_events(1);
    let first = log.read(read.clone()).await.unwrap();
    let second = log.read(read.clone().start(first.next)).await.unwrap();
    assert_eq!(offsets(&second.events), [2]);
    let consumer = log.consumer_from("late", Pattern::all(), Start::Oldest).await.unwrap();
    consumer.commit(2).await.unwrap();
    assert_eq!(consumer.follow().await.unwrap().try_next().await.unwrap().unwrap().offset, 3);

    log.trim(Trim::through(pattern("a"), 3).force(true)).await.unwrap();
    let overtaken = Error::Trimmed { stream: "a".into(), floor: 3, after: 2 };
    assert_eq!(log.read(read.start(second.next)).await, Err(overtaken.clone()));
    assert_eq!(consumer.follow().await.unwrap().try_next().await, Err(overtaken));
}

pub async fn a_consumer_is_passed_only_by_force_and_then_shows_what_it_missed<
    E: Engine<Handle: Log>,
>(
    rig: Rig<E>,
) {
    let log = rig.handle;
    log.append(batch_to(&["a", "a", "b", "a", "a"])).await.unwrap();
    let consumer = log.consumer("slow", pattern("a")).await.unwrap();
    consumer.commit(1).await.unwrap();

    let trim = Trim::through(Pattern::all(), 4);
    let held = log.trim(trim.clone()).await.unwrap();
    assert_eq!((held.events, held.held_by), (2, ["slow".to_owned()].into()));
    assert_eq!(offsets(&read_all(&log, "*", Start::Oldest).await), [2, 4, 5]);
    let forced = log.trim(trim.force(true)).await.unwrap();
    assert_eq!((forced.events, forced.held_by.len()), (2, 0));
    assert_eq!(forced.overtaken, [("slow".to_owned(), 2)].into());

    let reopened = rig.engine.open().await;
    let lag = async || reopened.consumer_info("slow").await.map(|info| (info.lag, info.missed));
    assert_eq!(lag().await, Ok((3, 2)));
    consumer.reset(Start::Oldest).await.unwrap();
    assert_eq!(lag().await, Ok((1, 0)));
}

pub async fn a_new_consumer_begins_after_a_trim_only_when_asked<E: Engine<Handle: Log>>(
    rig: Rig<E>,
) {
    let log = rig.handle;
    log.append(batch_to(&["a", "a", "b"])).await.unwrap();
    log.trim(Trim::through(pattern("a"), 1)).await.unwrap();

    let refusal = log.consumer("late", pattern("a")).await.map(drop);
    assert_eq!(refusal, Err(Error::Trimmed { stream: "a".into(), floor: 1, after: 0 }));
    assert_eq!(log.consumers(&Pattern::all()).await, Ok(vec![]));
    log.consumer("untouched", pattern("b")).await.unwrap();
    log.consumer_from("late", pattern("a"), Start::Oldest).await.unwrap();
    let info = log.consumer("late", pattern("a")).await.unwrap().info().await.unwrap();
    assert_eq!((info.lag, info.missed), (1, 0));
}

pub async fn a_running_consumer_does_not_undo_a_reset<E: Engine<Handle: Log>>(rig: Rig<E>) {
    rig.handle.append(batch_to(&["a", "a", "a"])).await.unwrap();
    let running = rig.handle.consumer("c", pattern("a")).await.unwrap();
    running.commit(2).await.unwrap();
    let operator = rig.engine.open().await.consumer("c", pattern("a")).await.unwrap();
    operator.reset(Start::After(1)).await.unwrap();

    assert_eq!(running.commit(3).await, Err(Error::ConsumerMoved { name: "c".into(), offset: 1 }));
    assert_eq!(running.follow().await.unwrap().try_next().await.unwrap().unwrap().offset, 2);
    running.commit(2).await.unwrap();

    // Nor does it move one that is made in its place for other streams.
    operator.remove().await.unwrap();
    let other = rig.handle.consumer("c", pattern("b")).await.unwrap();
    other.commit(2).await.unwrap();
    assert!(matches!(running.commit(3).await, Err(Error::ConsumerPattern { .. })));
    assert_eq!(other.resume().await.unwrap().offset, 2);
}

pub async fn a_cursor_of_another_history_is_refused<E: Engine<Handle: Log>>(rig: Rig<E>) {
    let twin_engine = E::create(TestClock::default()).await;
    let twin = twin_engine.open().await;
    let log = rig.handle;
    twin.append(batch_to(&["a", "b"])).await.unwrap();
    log.append(batch_to(&["a", "b"])).await.unwrap();
    let own = log.read(Read::new(pattern("a"))).await.unwrap().next;
    let foreign = twin.read(Read::new(pattern("a"))).await.unwrap().next;
    log.append(batch_to(&["a", "a"])).await.unwrap();
    log.trim(Trim::through(pattern("b"), 2)).await.unwrap();

    assert_eq!(offsets(&read_all(&log, "a", own.into()).await), [3, 4]);
    let changed = Error::HistoryChanged { offset: 2 };
    assert_eq!(log.read(Read::new(pattern("a")).start(foreign)).await, Err(changed.clone()));
    assert_eq!(log.follow(pattern("a"), foreign.into()).try_next().await, Err(changed.clone()));
    let consumer = log.consumer("c", pattern("a")).await.unwrap();
    assert_eq!(consumer.reset(foreign.into()).await, Err(changed));
}

pub async fn a_cursor_of_another_history_is_refused_though_its_mark_is_trimmed<
    E: Engine<Handle: Log>,
>(
    rig: Rig<E>,
) {
    let twin_engine = E::create(TestClock::default()).await;
    let twin = twin_engine.open().await;
    twin.append(batch_to(&["a", "a"])).await.unwrap();
    let foreign = twin.read(Read::new(pattern("a"))).await.unwrap().next;

    let log = rig.handle;
    rig.clock.advance(Duration::from_secs(1));
    log.append(batch_to(&["a", "b"])).await.unwrap();
    let own = log.read(Read::new(pattern("a"))).await.unwrap().next;
    rig.clock.advance(Duration::from_secs(1));
    log.append(batch_to(&["b", "a"])).await.unwrap();
    log.trim(Trim::through(pattern("b"), 3)).await.unwrap();

    assert_eq!(offsets(&read_all(&log, "a", own.into()).await), [4]);
    let refusal = log.read(Read::new(pattern("a")).start(foreign)).await;
    assert_eq!(refusal, Err(Error::HistoryChanged { offset: 2 }));
}

pub async fn a_consumer_only_moves_forward_until_reset<E: Engine<Handle: Log>>(rig: Rig<E>) {
    rig.handle.append(batch_to(&["a", "b", "a", "a"])).await.unwrap();
    let consumer = rig.handle.consumer("c*", pattern("a")).await.unwrap();
    consumer.commit(3).await.unwrap();
    consumer.commit(1).await.unwrap();
    assert_eq!(consumer.commit(5).await, Err(Error::PastHead { offset: 5, head: 4 }));

    let log = rig.engine.open().await;
    let other_pattern = log.consumer("c*", pattern("b")).await.map(drop);
    assert!(matches!(other_pattern, Err(Error::ConsumerPattern { .. })), "{other_pattern:?}");
    let reopened = log.consumer("c*", pattern("a")).await.unwrap();
    assert_eq!(reopened.info().await.map(|info| (info.cursor.offset, info.lag)), Ok((3, 1)));
    reopened.reset(Start::Oldest).await.unwrap();
    assert_eq!(reopened.info().await.map(|info| (info.cursor.offset, info.lag)), Ok((0, 3)));
    reopened.remove().await.unwrap();
    assert_eq!(consumer.commit(1).await, Err(Error::UnknownConsumer { name: "c*".into() }));
}

pub async fn a_tag_outlives_its_event_and_differs_between_logs<E: Engine<Handle: Log>>(
    rig: Rig<E>,
) {
    let log = rig.handle;
    let twin_engine = E::create(TestClock::default()).await;
    let twin = twin_engine.open().await;
    for stream in ["a", "b", "a"] {
        log.publish(stream, &0).await.unwrap();
        twin.publish(stream, &0).await.unwrap();
    }
    let mut tags = Vec::new();
    for offset in 0..=3 {
        tags.push(log.tag_at("a", offset).await.unwrap());
        assert_ne!(twin.tag_at("a", offset).await.ok(), tags.last().copied());
    }
    assert!(tags[0] != tags[1] && tags[1] == tags[2] && tags[2] != tags[3]);
    assert_eq!(log.tag_at("never", 3).await, Ok(tags[0]));

    log.trim(Trim::through(Pattern::all(), 2)).await.unwrap();
    assert_eq!(rig.engine.open().await.tag_at("a", 2).await, Ok(tags[1]));
    assert!(matches!(log.tag_at("a", 0).await, Err(Error::Trimmed { floor: 1, .. })));
}

pub async fn a_follower_misses_nothing_that_others_publish<E: Engine<Handle: Log>>(rig: Rig<E>) {
    rig.handle.publish("s/early", &0).await.unwrap();
    let follower = rig.handle.follow(pattern("s/*"), Start::Oldest).take(201).try_collect();
    let follower = tokio::spawn(follower);
    let mut publishers = Vec::new();
    for publisher in 0..4 {
        let log = rig.engine.open().await;
        publishers.push(tokio::spawn(async move {
            let mut confirmed = Vec::new();
            for n in 0..50 {
                confirmed.push(log.publish(&format!("s/{publisher}"), &n).await.unwrap());
                log.publish("noise", &n).await.unwrap();
            }
            confirmed
        }));
    }
    let mut confirmed = vec![1];
    confirmed.extend(join_all(publishers).await.into_iter().flat_map(Result::unwrap));
    confirmed.sort_unstable();
    let followed: Vec<_> = follower.await.unwrap().unwrap();
    assert_eq!(offsets(&followed), confirmed);
}
