//! The bytes of a chunk. Each event is, with numbers in LEB128:
//!
//! 1. its offset less that of the event before it (0 for the first, whose offset is the row's key);
//! 2. `payload length << 2 | has parent << 1 | has key`;
//! 3. the key's length and the key, if it has one;
//! 4. the parent, if it has one;
//! 5. the payload, which for a change event may be packed.
//!
//! A large chunk is stored as one LZ4 block if that seems worth it.

use std::borrow::Cow;

use thalweg_log::engine::EventRef;
use thalweg_store::ChangeEvent;

use crate::error::{Fault, Result};

/// A chunk is closed rather than grow past this. A larger event has a chunk to itself.
const MAX_BYTES: usize = 64 << 10;
/// Below a page, compression saves no write.
const COMPRESS_FROM_BYTES: usize = 4 << 10;
const SAMPLE_BYTES: usize = 2 << 10;
/// More than the largest event, so that a damaged size cannot ask for much memory.
const MAX_DECOMPRESSED_BYTES: usize = 2 << 20;
/// The most that an event takes beside its key and payload.
const MAX_OVERHEAD_BYTES: usize = 32;

/// A chunk being filled.
#[derive(Default)]
pub(super) struct Builder {
    pub(super) first: i64,
    pub(super) last: i64,
    data: Vec<u8>,
}

impl Builder {
    pub(super) fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    pub(super) fn has_room_for(&self, event: &EventRef<'_>) -> bool {
        self.is_empty() || self.data.len() + size_of_event(event) <= MAX_BYTES
    }

    pub(super) fn push(&mut self, offset: i64, event: &EventRef<'_>) {
        if self.is_empty() {
            (self.first, self.last) = (offset, offset);
        }
        self.data.reserve(size_of_event(event));
        self.push_number((offset - self.last) as u64);
        let flags = u64::from(event.parent.is_some()) << 1 | u64::from(event.key.is_some());
        self.push_number((event.payload.len() as u64) << 2 | flags);
        if let Some(key) = event.key {
            self.push_number(key.len() as u64);
            self.data.extend_from_slice(key.as_bytes());
        }
        if let Some(parent) = event.parent {
            self.push_number(parent as u64);
        }
        self.data.extend_from_slice(event.payload);
        self.last = offset;
    }

    fn push_number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.data.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.data.push(number as u8);
    }

    /// The columns `size` and `data`.
    pub(super) fn finish(self) -> (Option<i64>, Vec<u8>) {
        if self.data.len() >= COMPRESS_FROM_BYTES && may_compress(&self.data) {
            let compressed = lz4_flex::compress(&self.data);
            if compressed.len() < self.data.len() {
                return (Some(self.data.len() as i64), compressed);
            }
        }
        (None, self.data)
    }
}

/// Judges by a sample from the middle, since compressing in vain took a seventh of a large batch's time.
fn may_compress(data: &[u8]) -> bool {
    let sample = &data[(data.len() - SAMPLE_BYTES) / 2..][..SAMPLE_BYTES];
    lz4_flex::compress(sample).len() < SAMPLE_BYTES * 7 / 8
}

pub(super) fn size_of_event(event: &EventRef<'_>) -> usize {
    MAX_OVERHEAD_BYTES + event.key.map_or(0, str::len) + event.payload.len()
}

/// Reads a stored chunk, and trusts none of it.
pub(crate) struct Decoder<'a> {
    data: Cow<'a, [u8]>,
    /// Where the next event goes on, after the difference of offsets that has been read.
    at: usize,
    next_offset: Option<i64>,
    first: i64,
    last: i64,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(first: i64, last: i64, size: Option<i64>, data: &'a [u8]) -> Result<Self> {
        let data = match size.map(usize::try_from) {
            None => Cow::Borrowed(data),
            Some(Ok(size @ ..=MAX_DECOMPRESSED_BYTES)) => {
                Cow::Owned(lz4_flex::decompress(data, size).map_err(|_| undecodable(first))?)
            }
            Some(_) => return Err(undecodable(first)),
        };
        if data.first() != Some(&0) {
            return Err(undecodable(first));
        }
        Ok(Self { data, at: 1, next_offset: Some(first), first, last })
    }

    pub(super) fn into_owned(self) -> Decoder<'static> {
        let Self { data, at, next_offset, first, last } = self;
        Decoder { data: Cow::Owned(data.into_owned()), at, next_offset, first, last }
    }

    /// The offset of the event that [`next`](Self::next) gives.
    pub(super) fn peek(&self) -> Option<i64> {
        self.next_offset
    }

    /// The next event and its offset, given the name of the chunk's stream.
    #[inline]
    pub(crate) fn next<'e>(&'e mut self, stream: &'e str) -> Result<Option<(i64, EventRef<'e>)>> {
        let Some(offset) = self.next_offset else { return Ok(None) };
        let mut rest = &self.data[self.at..];
        let event = take_event(&mut rest, stream).ok_or_else(|| undecodable(self.first))?;
        self.next_offset = if rest.is_empty() && offset == self.last {
            None
        } else {
            let next = take_number(&mut rest).and_then(|step| offset.checked_add_unsigned(step));
            let next = next.filter(|&next| offset < next && next <= self.last);
            Some(next.ok_or_else(|| undecodable(self.first))?)
        };
        self.at = self.data.len() - rest.len();
        Ok(Some((offset, event)))
    }
}

/// An event as its readers are given it.
#[inline]
pub(crate) fn unpacked<'e>(
    offset: i64,
    event: EventRef<'e>,
    spare: &'e mut String,
) -> Result<EventRef<'e>> {
    let payload = ChangeEvent::unpack(event.payload, spare).ok_or_else(|| undecodable(offset))?;
    Ok(EventRef { payload, ..event })
}

/// Decodes any bytes as a chunk whose checksum fits, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz_chunk(first: i64, last: i64, size: Option<i64>, data: &[u8]) -> Option<Vec<i64>> {
    let (mut decoder, mut offsets) = (Decoder::new(first, last, size, data).ok()?, Vec::new());
    while let Some((offset, event)) = decoder.next("").ok()? {
        unpacked(offset, event, &mut String::new()).ok()?;
        offsets.push(offset);
    }
    Some(offsets)
}

#[cold]
pub(super) fn undecodable(first: i64) -> Fault {
    Fault::damaged(format_args!("the events from offset {first} will not decode"))
}

#[inline]
fn take_event<'e>(rest: &mut &'e [u8], stream: &'e str) -> Option<EventRef<'e>> {
    let header = take_number(rest)?;
    let mut event = EventRef { stream, key: None, parent: None, payload: &[] };
    if header & 1 != 0 {
        let length = usize::try_from(take_number(rest)?).ok()?;
        event.key = Some(std::str::from_utf8(rest.split_off(..length)?).ok()?);
    }
    if header & 2 != 0 {
        event.parent = Some(take_number(rest)? as i64);
    }
    event.payload = rest.split_off(..usize::try_from(header >> 2).ok()?)?;
    Some(event)
}

#[inline]
fn take_number(rest: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *rest.split_off_first()?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, option, prelude::*};
    use thalweg_log::StreamEvent;

    use super::*;

    fn decode(first: i64, last: i64, size: Option<i64>, data: &[u8]) -> Result<Vec<StreamEvent>> {
        let mut decoder = Decoder::new(first, last, size, data)?;
        let mut events = Vec::new();
        while let Some((offset, event)) = decoder.next("s")? {
            events.push(event.at(offset, 0));
        }
        Ok(events)
    }

    #[test]
    fn the_bytes_are_those_of_format_1() {
        let mut chunk = Builder::default();
        chunk.push(5, &EventRef { stream: "s", key: None, parent: None, payload: b"1" });
        chunk.push(205, &EventRef { stream: "s", key: Some("k"), parent: Some(5), payload: b"[]" });
        assert_eq!(chunk.finish(), (None, b"\x00\x041\xC8\x01\x0B\x01k\x05[]".to_vec()));
    }

    proptest! {
        #[test]
        fn a_chunk_reads_back_and_no_part_of_one_does(
            parts in vec((1..300_i64, option::of("[aé]{1,3}"), option::of(1..i64::MAX), 1..2000_usize), 1..8),
            cut: prop::sample::Index,
        ) {
            let (mut chunk, mut events, mut offset) = (Builder::default(), Vec::new(), 0);
            for (step, key, parent, length) in &parts {
                offset += step;
                let payload = &vec![b'1'; *length];
                let event = EventRef { stream: "s", key: key.as_deref(), parent: *parent, payload };
                chunk.push(offset, &event);
                events.push(event.at(offset, 0));
            }
            let (first, last) = (chunk.first, chunk.last);
            let (size, data) = chunk.finish();
            prop_assert_eq!(decode(first, last, size, &data).unwrap(), events);
            prop_assert!(decode(first, last, size, &data[..cut.index(data.len())]).is_err());
        }

        #[test]
        fn any_bytes_give_an_error_or_offsets_in_bounds(
            data in vec(prop_oneof![0..9_u8, any::<u8>()], 0..12),
            size in option::weighted(0.2, any::<i64>()),
            last in 1..9_i64,
        ) {
            for event in decode(1, last, size, &[&[0], &data[..]].concat()).unwrap_or_default() {
                prop_assert!((1..=last).contains(&event.offset));
            }
        }
    }
}
