//! What a message system tells the hook.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use smallvec::SmallVec;
use thalweg_wire::{Hop, Outcome, TapMessage, limits::MAX_NAME_BYTES};

const MAX_HOPS: usize = 8;

/// A message's path, from [`Hook::begin`](crate::Hook::begin). It records nothing if no tap was
/// live then, and the message is reported with its stations "not known".
#[derive(Clone, Debug, Default)]
pub struct Trace(Option<Recording>);

#[derive(Clone, Debug)]
struct Recording {
    began: Instant,
    /// Each node, and the microseconds to it. Most traces are never shown, and most end on another
    /// thread, so a short one allocates nothing.
    hops: SmallVec<[(&'static str, u64); 2]>,
    stations: Vec<String>,
}

impl Trace {
    pub(crate) fn recording() -> Self {
        Self(Some(Recording { began: Instant::now(), hops: SmallVec::new(), stations: Vec::new() }))
    }

    /// Notes that the message is at `node` now. Only its first eight hops are kept.
    #[inline]
    pub fn hop(&mut self, node: &'static str) {
        if let Some(recording) = self.0.as_mut().filter(|r| r.hops.len() < MAX_HOPS) {
            recording.hops.push((node, recording.began.elapsed().as_micros() as u64));
        }
    }

    /// Notes that a station's inbox has accepted the message. A station counts once.
    #[inline]
    pub fn reached(&mut self, station: &str) {
        if let Some(recording) =
            self.0.as_mut().filter(|r| !r.stations.iter().any(|seen| seen == station))
        {
            recording.stations.push(station.to_owned());
        }
    }

    pub(crate) fn stations(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |recording| &recording.stations)
    }
}

/// What became of one message. It starts as the node's own, not admitted, and under no rule.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Facts<'a> {
    pub(crate) subject: &'a str,
    size: u64,
    pub(crate) outcome: Outcome,
    offset: Option<i64>,
    connection: Option<&'a str>,
    pub(crate) station: Option<&'a str>,
    parent: Option<i64>,
    held: bool,
    diverted: Option<&'a str>,
}

impl<'a> Facts<'a> {
    /// A message to `subject` whose payload has `size` bytes.
    pub fn new(subject: &'a str, size: u64, outcome: Outcome) -> Self {
        Self {
            subject,
            size,
            outcome,
            offset: None,
            connection: None,
            station: None,
            parent: None,
            held: false,
            diverted: None,
        }
    }

    /// It was admitted, at this offset.
    pub fn admitted(self, offset: i64) -> Self {
        Self { offset: Some(offset), ..self }
    }

    /// It came from this connection, which may have a station.
    pub fn from(self, connection: &'a str, station: Option<&'a str>) -> Self {
        Self { connection: Some(connection), station, ..self }
    }

    /// It may name the offset of its cause.
    pub fn parent(self, parent: Option<i64>) -> Self {
        Self { parent, ..self }
    }

    /// Whether a rule held it, and the feed that one diverted it to.
    pub fn ruled(self, held: bool, diverted: Option<&'a str>) -> Self {
        Self { held, diverted, ..self }
    }

    pub(crate) fn message(&self, trace: &Trace, device: &str, observation: u64) -> TapMessage {
        let recording = trace.0.as_ref();
        // A refused message's subject may be why it was refused.
        let subject = &self.subject[..self.subject.floor_char_boundary(MAX_NAME_BYTES)];
        TapMessage {
            id: self.offset.map_or_else(
                || format!("{device}:x{observation}"),
                |offset| format!("{device}:{offset}"),
            ),
            subject: subject.replace(char::is_control, "?"),
            size: self.size,
            outcome: self.outcome,
            t: unix_ms(recording.map_or(Duration::ZERO, |recording| recording.began.elapsed())),
            from: self.connection.map_or_else(|| format!("thalweg.{device}"), str::to_owned),
            from_station: self.station.map(str::to_owned),
            to: device.to_owned(),
            to_stations: recording.map(|recording| recording.stations.clone()),
            hops: recording.map(Recording::hops).unwrap_or_default(),
            reply_to: self.parent.map(|parent| format!("{device}:{parent}")),
            held: self.held,
            diverted: self.diverted.map(str::to_owned),
        }
    }
}

impl Recording {
    fn hops(&self) -> Vec<Hop> {
        self.hops.iter().map(|&(node, at_us)| Hop { node: node.to_owned(), at_us }).collect()
    }
}

fn unix_ms(ago: Duration) -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH + ago).map_or(0, |since| since.as_millis() as u64)
}
