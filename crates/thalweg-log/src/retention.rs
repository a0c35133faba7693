use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use thalweg_wire::Pattern;

use crate::{Cursor, Error, Log, Read, Start, Trim, Trimmed};

/// A stream's size is kept in about this many blocks, and it is trimmed by whole ones.
const BLOCKS: u64 = 64;

/// Keeps each matching stream within an age, a size or both. Unless it is forced, it never passes a consumer
/// or a route.
///
/// ```
/// # use std::time::Duration;
/// # use thalweg_log::{MemoryLog, Retention};
/// # futures::executor::block_on(async {
/// # let log = MemoryLog::new();
/// let mut retention = Retention::new("gauges/*".parse()?);
/// retention.max_age = Some(Duration::from_hours(24));
/// retention.max_size = Some(1 << 30);
/// retention.apply(&log).await?; // Now and then, such as once a minute.
/// # Ok::<(), thalweg_log::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Retention {
    /// The most that an event may age.
    pub max_age: Option<Duration>,
    /// The most bytes of payloads in each stream. Up to a sixty-fourth less may be kept, or one event less.
    pub max_size: Option<u64>,
    /// Whether to remove events that a consumer has yet to commit.
    pub force: bool,
    pattern: Pattern,
    /// How far events have been measured, and against which `max_size`.
    measured: Option<(Cursor, u64)>,
    streams: BTreeMap<String, Sizes>,
}

#[derive(Clone, Debug, Default)]
struct Sizes {
    /// Of the events to keep: each block's last offset, and its bytes.
    blocks: VecDeque<(i64, u64)>,
    bytes: u64,
    /// The last offset that is to go, until it has gone.
    due: Option<i64>,
}

impl Sizes {
    fn add(&mut self, offset: i64, bytes: u64, most: u64) {
        match self.blocks.back_mut().filter(|(_, block)| block + bytes <= most / BLOCKS) {
            Some(block) => *block = (offset, block.1 + bytes),
            None => self.blocks.push_back((offset, bytes)),
        }
        self.bytes += bytes;
        while self.bytes > most
            && let Some((last, block)) = self.blocks.pop_front()
        {
            self.bytes -= block;
            self.due = Some(last);
        }
    }
}

impl Retention {
    /// One that keeps everything, until it is given a bound.
    pub fn new(pattern: Pattern) -> Self {
        Self {
            max_age: None,
            max_size: None,
            force: false,
            pattern,
            measured: None,
            streams: BTreeMap::new(),
        }
    }

    /// The streams that it is for.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// Trims what is past a bound. For a size, the first call reads the streams, and later ones only what is new.
    pub async fn apply(&mut self, log: &(impl Log + ?Sized)) -> Result<Trimmed, Error> {
        let mut all = Trimmed::default();
        if let Some(most) = self.max_size {
            self.measure(log, most).await?;
            for (stream, sizes) in &mut self.streams {
                let Some(due) = sizes.due else { continue };
                let trimmed =
                    log.trim(Trim::through(Pattern::exact(stream)?, due).force(self.force)).await?;
                sizes.due.take_if(|_| trimmed.held_by.is_empty());
                all.add(trimmed);
            }
        }
        if let Some(age) = self.max_age {
            all.add(log.trim(Trim::older_than(self.pattern.clone(), age).force(self.force)).await?);
        }
        Ok(all)
    }

    async fn measure(&mut self, log: &(impl Log + ?Sized), most: u64) -> Result<(), Error> {
        let head = log.head().await?;
        loop {
            // Taken, so that after an error, such as another's trim, all is measured anew.
            let place =
                self.measured.take().filter(|(_, then)| *then == most).map(|(place, _)| place);
            if place.is_none() {
                self.streams.clear();
            }
            let page = match log
                .read(
                    Read::new(self.pattern.clone()).start(place.map_or(Start::Oldest, Start::from)),
                )
                .await
            {
                Err(Error::Trimmed { .. }) if place.is_some() => continue,
                page => page?,
            };
            self.measured = Some((page.next, most));
            let is_last = page.is_last() || page.next.offset >= head;
            for event in page.events {
                self.streams.entry(event.stream).or_default().add(
                    event.offset,
                    event.payload.len() as u64,
                    most,
                );
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

impl Trimmed {
    fn add(&mut self, other: Self) {
        self.events += other.events;
        self.held_by.extend(other.held_by);
        for (consumer, events) in other.overtaken {
            *self.overtaken.entry(consumer).or_default() += events;
        }
    }
}
