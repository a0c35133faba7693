use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap, HashMap, VecDeque},
    ops::{Bound, Range},
};

use thalweg_wire::{Pattern, StreamEvent};

use crate::{
    ConsumerChange, ConsumerInfo, Error, Read, Start, StreamInfo, Tag, Trim, Trimmed,
    engine::{self, ConsumerRecord, Due, EventRef, Floor, PageBuilder, Pins},
};

/// Everything that a memory log holds.
#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) head: i64,
    created_at: i64,
    trims: i64,
    /// Drawn when first asked for, so that making a log cannot fail.
    own_tag: Option<Tag>,
    streams: BTreeMap<String, Stream>,
    consumers: BTreeMap<String, ConsumerRecord>,
    offsets_by_key: HashMap<String, Range<i64>>,
    keys_by_age: VecDeque<(i64, String)>,
}

#[derive(Debug, Default)]
struct Stream {
    events: VecDeque<(StreamEvent, Tag)>,
    floor: Floor,
    floor_tag: Option<Tag>,
}

impl Stream {
    fn count_through(&self, offset: i64) -> usize {
        self.events.partition_point(|(event, _)| event.offset <= offset)
    }

    fn kept(&self) -> Option<(i64, i64)> {
        Some((self.events.front()?.0.offset, self.events.back()?.0.offset))
    }
}

fn matching<'a, V>(
    map: &'a BTreeMap<String, V>,
    pattern: &'a Pattern,
) -> impl Iterator<Item = (&'a str, &'a V)> {
    map.range::<str, _>((Bound::Included(pattern.stem()), Bound::Unbounded))
        .map(|(name, value)| (name.as_str(), value))
        .take_while(|(name, _)| pattern.matches(name))
}

impl State {
    pub(super) fn push(&mut self, event: EventRef<'_>, now: i64, tag: Tag) {
        self.head += 1;
        self.created_at = self.created_at.max(now);
        let stored = (event.at(self.head, self.created_at), tag);
        match self.streams.get_mut(event.stream) {
            Some(stream) => stream.events.push_back(stored),
            None => self.streams.entry(event.stream.into()).or_default().events.push_back(stored),
        }
    }

    pub(super) fn last_offset(&self, stream: &str) -> i64 {
        self.streams.get(stream).map_or(0, |s| s.kept().map_or(s.floor.offset, |(_, last)| last))
    }

    pub(super) fn recall(&mut self, key: &str, now: i64) -> Option<Range<i64>> {
        let since = engine::remembered_since(now);
        while let Some((_, expired)) = self.keys_by_age.pop_front_if(|(used, _)| *used < since) {
            self.offsets_by_key.remove(&expired);
        }
        self.offsets_by_key.get(key).cloned()
    }

    pub(super) fn remember(&mut self, key: &str, offsets: Range<i64>, now: i64) {
        self.offsets_by_key.insert(key.to_owned(), offsets);
        let place = self.keys_by_age.partition_point(|(used, _)| *used <= now);
        self.keys_by_age.insert(place, (now, key.to_owned()));
    }

    pub(super) fn read(&self, read: &Read) -> Result<PageBuilder, Error> {
        let cursor = engine::resolve(read.start, self.trims);
        let streams: Vec<_> =
            matching(&self.streams, &read.pattern).filter(|(name, _)| read.selects(name)).collect();
        engine::check_floors(cursor, streams.iter().map(|(name, stream)| (*name, stream.floor)))?;

        // Merge the streams by offset. Each entry is a stream's next unread event.
        let entry = |stream: usize, index: usize| {
            let (event, _) = streams[stream].1.events.get(index)?;
            Some(Reverse((event.offset, stream, index)))
        };
        let mut unread: BinaryHeap<_> = (0..streams.len())
            .filter_map(|stream| entry(stream, streams[stream].1.count_through(cursor.offset)))
            .collect();
        let mut page = PageBuilder::new(read, cursor, self.head)?;
        while let Some(Reverse((_, stream, index))) = unread.pop()
            && let (event, _) = &streams[stream].1.events[index]
            && page.push(event.offset, event.created_at, event.into())
        {
            unread.extend(entry(stream, index + 1));
        }
        Ok(page)
    }

    pub(super) fn streams(&self, pattern: &Pattern) -> Vec<StreamInfo> {
        let info = |(name, stream): (&str, &Stream)| {
            let events = stream.events.len() as u64;
            StreamInfo::new(name.to_owned(), events, stream.kept(), stream.floor.offset)
        };
        matching(&self.streams, pattern).map(info).collect()
    }

    pub(super) fn tag_at(&mut self, name: &str, offset: i64) -> Result<Tag, Error> {
        let mut found = None;
        if let Some(stream) = self.streams.get(name) {
            let cursor = engine::resolve(Start::After(offset), self.trims);
            engine::check_floors(cursor, [(name, stream.floor)])?;
            let last = stream.count_through(offset).checked_sub(1);
            found = last.map(|index| stream.events[index].1).or(stream.floor_tag);
        }
        match found.or(self.own_tag) {
            Some(tag) => Ok(tag),
            None => Ok(*self.own_tag.insert(engine::random_tag()?)),
        }
    }

    pub(super) fn consumers(&self, names: &Pattern) -> Vec<ConsumerInfo> {
        let info = |(_, consumer): (&str, &ConsumerRecord)| {
            let lag: usize = matching(&self.streams, &consumer.pattern)
                .map(|(_, s)| s.events.len() - s.count_through(consumer.cursor.offset))
                .sum();
            consumer.clone().with_lag(lag as u64)
        };
        matching(&self.consumers, names).map(info).collect()
    }

    pub(super) fn update_consumer(
        &mut self,
        name: &str,
        change: &ConsumerChange,
    ) -> Result<(), Error> {
        let stored = self.consumers.get(name).cloned();
        match ConsumerRecord::apply(name, stored, change, self.head, self.trims)? {
            Some(record) => self.consumers.insert(name.to_owned(), record),
            None => self.consumers.remove(name),
        };
        Ok(())
    }

    pub(super) fn trim(&mut self, trim: &Trim, now: i64) -> Trimmed {
        let due = Due::of(trim, now);
        let pins = Pins::of(trim, self.consumers.values().cloned());
        let mut report = Trimmed::default();
        self.trims += 1;
        for (name, stream) in self.streams.iter_mut().filter(|(n, _)| trim.pattern.matches(n)) {
            let due_count = stream.events.partition_point(|(event, _)| {
                event.offset <= due.through && event.created_at < due.created_before
            });
            let Some(last_due) = due_count.checked_sub(1) else { continue };
            let through = pins.limit(name, stream.events[last_due].0.offset, &mut report);
            let count = stream.count_through(through);
            if let Some((last, tag)) = stream.events.drain(..count).next_back() {
                stream.floor = Floor { offset: last.offset, trim: self.trims };
                stream.floor_tag = Some(tag);
                report.events += count as u64;
            }
        }
        report
    }
}
