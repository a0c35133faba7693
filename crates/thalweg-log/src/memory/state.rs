use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap, HashMap, VecDeque},
    ops::{Bound, Range},
};

use thalweg_wire::{Pattern, StreamEvent};

use crate::{
    ConsumerChange, ConsumerInfo, Error, Mark, Read, Start, StreamInfo, Tag, Trim, Trimmed,
    engine::{self, ConsumerRecord, Due, EventRef, Floor, PageBuilder, Snapshot, Trimming},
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
    let end = pattern.end();
    map.range::<str, _>((Bound::Included(pattern.stem()), Bound::Unbounded))
        .map(|(name, value)| (name.as_str(), value))
        .take_while(move |(name, _)| name.as_bytes() < &end[..])
        .filter(|(name, _)| pattern.matches(name))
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

    fn own_tag(&mut self) -> Result<Tag, Error> {
        match self.own_tag {
            Some(tag) => Ok(tag),
            None => Ok(*self.own_tag.insert(engine::random_tag()?)),
        }
    }

    /// A log in memory has no backup to go back to, so its own tag vouches for every offset.
    fn snapshot(&mut self) -> Result<Snapshot, Error> {
        let tag = self.own_tag()?;
        let head = Mark { offset: self.head, created_at: self.created_at, tag };
        Ok(Snapshot { head, trims: self.trims, marked: Some(tag), marked_at: None })
    }

    pub(super) fn read(&mut self, read: &Read) -> Result<PageBuilder, Error> {
        let snapshot = self.snapshot()?;
        let cursor = snapshot.resolve(read.start)?;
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
        let mut page = PageBuilder::new(read, cursor, snapshot.head);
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
        found.map_or_else(|| self.own_tag(), Ok)
    }

    pub(super) fn consumer_records(&self, names: &Pattern) -> Vec<ConsumerRecord> {
        matching(&self.consumers, names).map(|(_, consumer)| consumer.clone()).collect()
    }

    pub(super) fn consumers(&self, names: &Pattern) -> Vec<ConsumerInfo> {
        let info = |consumer: ConsumerRecord| {
            let mut kept = 0;
            let mut overtaken = 0;
            for (_, stream) in matching(&self.streams, &consumer.pattern) {
                kept += stream.events.len() - stream.count_through(consumer.cursor.offset);
                overtaken += u64::from(stream.floor.overtakes(consumer.cursor));
            }
            consumer.with_lag(kept as u64, overtaken)
        };
        self.consumer_records(names).into_iter().map(info).collect()
    }

    pub(super) fn update_consumer(
        &mut self,
        name: &str,
        change: &ConsumerChange,
        now_ms: i64,
    ) -> Result<(), Error> {
        let stored = self.consumers.get(name).cloned();
        match ConsumerRecord::apply(name, stored, change, &self.snapshot()?, now_ms)? {
            Some(record) => self.consumers.insert(name.to_owned(), record),
            None => self.consumers.remove(name),
        };
        Ok(())
    }

    pub(super) fn trim(&mut self, trim: &Trim, now: i64) -> Trimmed {
        let due = Due::of(trim, now);
        let mut trimming = Trimming::new(trim, self.consumer_records(&Pattern::all()));
        self.trims += 1;
        for (name, stream) in self.streams.iter_mut().filter(|(n, _)| trim.pattern.matches(n)) {
            let due_count = stream.events.partition_point(|(event, _)| {
                event.offset <= due.through && event.created_at < due.created_before
            });
            let Some(last_due) = due_count.checked_sub(1) else { continue };
            let through = trimming.limit(name, stream.events[last_due].0.offset);
            let count = stream.count_through(through);
            let Some(last) = count.checked_sub(1) else { continue };
            let (StreamEvent { offset: floor, .. }, tag) = stream.events[last];
            let unread = |offset| (count - stream.count_through(offset)) as i64;
            let unread: Vec<_> = trimming.passed(name, floor).into_iter().map(unread).collect();
            trimming.cut(name, floor, count as u64, &unread);
            stream.events.drain(..count);
            stream.floor = Floor { offset: floor, trim: self.trims };
            stream.floor_tag = Some(tag);
        }
        let (report, overtaken) = trimming.finish();
        self.consumers.extend(overtaken.into_iter().map(|record| (record.name.clone(), record)));
        report
    }
}
