//! A log as a plain list, written without any of the engines' shared logic.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::Duration,
};

use proptest::{collection::vec, option, prelude::*, sample::select};
use thalweg_log::{
    Batch, ConsumerChange, Error, Event, Log, Pattern, Read, Start, StreamEvent, StreamInfo, Trim,
};

use super::{pattern, read_all};
use crate::{
    Engine,
    run::{self, Rig},
};

const STREAMS: [&str; 4] = ["a", "a/x", "a/y", "b"];
const PATTERNS: [&str; 6] = ["*", "a", "a*", "a/*", "b", "*/y"];
const CONSUMERS: [(&str, &str); 3] = [("narrow", "a/x"), ("suffix", "*y"), ("wide", "*")];

type Name = &'static str;

#[derive(Clone, Debug)]
enum Operation {
    Append { events: Vec<(Name, usize)>, key: Option<u8>, expect: Option<(Name, i64)> },
    Read { streams: Name, after: i64, max_events: usize },
    TrimThrough { streams: Name, offset: i64, force: bool },
    TrimOlder { streams: Name, hours: u64 },
    Consume { consumer: (Name, Name), offset: i64, pinned: bool },
    Wait { hours: u64 },
    Reopen,
}

fn operations() -> impl Strategy<Value = Vec<Operation>> {
    let (stream, streams, offset) = (select(&STREAMS[..]), select(&PATTERNS[..]), 0..40_i64);
    let size = prop_oneof![9 => 0..9_usize, 1 => Just(40_000)];
    let expect = option::weighted(0.2, (stream.clone(), 0..2_i64));
    let operation = prop_oneof![
        6 => (vec((stream, size), 1..7), option::weighted(0.3, 0..3_u8), expect)
            .prop_map(|(events, key, expect)| Operation::Append { events, key, expect }),
        4 => (streams.clone(), offset.clone(), 1..9_usize)
            .prop_map(|(streams, after, max_events)| Operation::Read { streams, after, max_events }),
        2 => (streams.clone(), offset.clone(), prop::bool::weighted(0.2))
            .prop_map(|(streams, offset, force)| Operation::TrimThrough { streams, offset, force }),
        1 => (streams, 1..30_u64).prop_map(|(streams, hours)| Operation::TrimOlder { streams, hours }),
        2 => (select(&CONSUMERS[..]), offset, any::<bool>())
            .prop_map(|(consumer, offset, pinned)| Operation::Consume { consumer, offset, pinned }),
        2 => (1..20_u64).prop_map(|hours| Operation::Wait { hours }),
        1 => Just(Operation::Reopen),
    ];
    vec(operation, 1..40)
}

#[derive(Default)]
struct Model {
    head: i64,
    kept: Vec<StreamEvent>,
    trimmed: Vec<StreamEvent>,
    keys: BTreeMap<u8, (i64, Range<i64>)>,
    consumers: BTreeMap<Name, Consumer>,
}

struct Consumer {
    streams: Pattern,
    offset: i64,
    /// How many events had been trimmed when it began.
    trimmed_before: usize,
}

impl Consumer {
    fn awaits(&self, event: &StreamEvent) -> bool {
        self.streams.matches(&event.stream) && self.offset < event.offset
    }
}

impl Model {
    fn kept_after(&self, streams: &Pattern, after: i64) -> impl Iterator<Item = &StreamEvent> {
        self.kept.iter().filter(move |e| streams.matches(&e.stream) && e.offset > after)
    }

    fn floor(&self, streams: &Pattern) -> i64 {
        let lost = self.trimmed.iter().filter(|event| streams.matches(&event.stream));
        lost.map(|event| event.offset).max().unwrap_or(0)
    }

    fn stream(&self, name: &str) -> StreamInfo {
        let kept: Vec<_> = self.kept_after(&pattern(name), 0).map(|event| event.offset).collect();
        let bounds = kept.first().copied().zip(kept.last().copied());
        StreamInfo::new(name.into(), kept.len() as u64, bounds, self.floor(&pattern(name)))
    }

    async fn append(
        &mut self,
        log: &impl Log,
        now: i64,
        events: Vec<(Name, usize)>,
        key: Option<u8>,
        expect: Option<(Name, i64)>,
    ) {
        let mut batch = Batch::new();
        for &(stream, size) in &events {
            batch.push(Event::new(stream, &"x".repeat(size)).unwrap()).unwrap();
        }
        if let Some(key) = key {
            batch.idempotency_key(key.to_string()).unwrap();
        }
        if let Some((stream, error)) = expect {
            batch.expect_last(stream, self.stream(stream).last + error).unwrap();
        }
        let result = log.append(batch).await.map(|appended| (appended.offsets, appended.repeated));
        if let Some((used, offsets)) = key.and_then(|key| self.keys.get(&key))
            && now - used <= 24 * 3600
        {
            assert_eq!(result, Ok((offsets.clone(), true)));
        } else if expect.is_some_and(|(_, error)| error != 0) {
            assert!(result.is_err());
        } else {
            let offsets = self.head + 1..self.head + 1 + events.len() as i64;
            assert_eq!(result, Ok((offsets.clone(), false)));
            self.keys.extend(key.map(|key| (key, (now, offsets))));
            for (stream, size) in events {
                self.head += 1;
                let payload = format!("{:?}", "x".repeat(size)).into_bytes();
                self.kept.push(StreamEvent::new(self.head, stream, payload, now));
            }
        }
    }

    async fn read(&self, log: &impl Log, streams: Pattern, after: i64, max_events: usize) {
        let result = log.read(Read::new(streams.clone()).after(after).max_events(max_events)).await;
        let lost = self.floor(&streams);
        if after > self.head {
            assert_eq!(result, Err(Error::PastHead { offset: after, head: self.head }));
        } else if lost > after {
            assert!(matches!(result, Err(Error::Trimmed { floor, .. }) if floor == lost));
        } else {
            assert!(
                result.unwrap().events.iter().eq(self.kept_after(&streams, after).take(max_events))
            );
        }
    }

    async fn trim(&mut self, log: &impl Log, trim: Trim, is_due: impl Fn(&StreamEvent) -> bool) {
        let mut held_by = BTreeSet::new();
        let gone = self.kept.extract_if(.., |event| {
            if !trim.pattern.matches(&event.stream) || !is_due(event) {
                return false;
            }
            let holders = self.consumers.iter().filter(|(_, one)| !trim.force && one.awaits(event));
            holders.map(|(name, _)| held_by.insert(name.to_string())).count() == 0
        });
        let gone: Vec<_> = gone.collect();
        let mut overtaken = BTreeMap::new();
        for (name, consumer) in &self.consumers {
            for _ in gone.iter().filter(|event| consumer.awaits(event)) {
                *overtaken.entry(name.to_string()).or_default() += 1;
            }
        }
        let report = log.trim(trim).await.unwrap();
        assert_eq!(report.overtaken, overtaken);
        assert_eq!((report.events, report.held_by), (gone.len() as u64, held_by));
        self.trimmed.extend(gone);
    }

    async fn consume(&mut self, log: &impl Log, (name, streams): (Name, Name), to: i64, pin: bool) {
        let create = ConsumerChange::Create {
            pattern: pattern(streams),
            start: Start::Oldest,
            pinned: false,
        };
        log.update_consumer(name, create).await.unwrap();
        log.update_consumer(name, ConsumerChange::Pin(pin)).await.unwrap();
        let committed = log.update_consumer(name, ConsumerChange::Commit(to)).await;
        assert_eq!(committed.is_ok(), to <= self.head);
        let new =
            Consumer { streams: pattern(streams), offset: 0, trimmed_before: self.trimmed.len() };
        let consumer = self.consumers.entry(name).or_insert(new);
        if committed.is_ok() {
            consumer.offset = to.max(consumer.offset);
        }
    }

    async fn compare(&self, log: &impl Log) {
        assert_eq!(log.head().await, Ok(self.head));
        let streams = STREAMS.iter().map(|name| self.stream(name)).filter(|info| info.last > 0);
        assert_eq!(log.streams(&Pattern::all()).await, Ok(streams.collect()));
        let consumers = log.consumers(&Pattern::all()).await.unwrap();
        assert!(consumers.iter().map(|found| &found.name).eq(self.consumers.keys()));
        for (found, consumer) in consumers.iter().zip(self.consumers.values()) {
            let awaited = |events: &[StreamEvent]| {
                events.iter().filter(|event| consumer.awaits(event)).count() as u64
            };
            assert_eq!(found.cursor.offset, consumer.offset);
            assert_eq!(found.lag - found.missed, awaited(&self.kept));
            // After a commit into the midst of what was trimmed, only a bound is known.
            let missed = awaited(&self.trimmed[consumer.trimmed_before..]);
            assert!(found.missed >= missed && (found.missed == 0) == (missed == 0), "{found:?}");
        }
    }
}

/// Runs random operations on the engine and on the model, and compares after each.
pub fn check<E: Engine<Handle: Log>>() {
    run::property(operations(), async |mut rig: Rig<E>, operations: Vec<Operation>| {
        let mut model = Model::default();
        for operation in operations {
            let (log, now) = (&rig.handle, rig.clock.seconds());
            match operation {
                Operation::Append { events, key, expect } => {
                    model.append(log, now, events, key, expect).await;
                }
                Operation::Read { streams, after, max_events } => {
                    model.read(log, pattern(streams), after, max_events).await;
                }
                Operation::TrimThrough { streams, offset, force } => {
                    let trim = Trim::through(pattern(streams), offset).force(force);
                    model.trim(log, trim, |event| event.offset <= offset).await;
                }
                Operation::TrimOlder { streams, hours } => {
                    let trim = Trim::older_than(pattern(streams), Duration::from_hours(hours));
                    model.trim(log, trim, |e| now - e.created_at > hours as i64 * 3600).await;
                }
                Operation::Consume { consumer, offset, pinned } => {
                    model.consume(log, consumer, offset, pinned).await;
                }
                Operation::Wait { hours } => rig.clock.advance(Duration::from_hours(hours)),
                Operation::Reopen => {
                    drop(rig.handle);
                    rig.handle = rig.engine.open().await;
                }
            }
            model.compare(&rig.handle).await;
        }
        assert!(read_all(&rig.handle, "*", Start::Oldest).await == model.kept);
    });
}
