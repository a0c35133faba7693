//! Fingerprints of content.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use thalweg_wire::SourceWindow;

use crate::{Error, Pass, Reading, ReadingVec, normalise};

/// Hashes a sequence of fields, such that no two sequences run together.
pub(crate) struct Digest {
    hasher: blake3::Hasher,
    /// BLAKE3 is several times as fast on large pieces.
    buffer: Vec<u8>,
}

impl Digest {
    pub(crate) fn new(purpose: &str) -> Self {
        let mut digest = Self { hasher: blake3::Hasher::new(), buffer: Vec::new() };
        digest.text(purpose);
        digest
    }

    #[inline]
    pub(crate) fn number(&mut self, number: u64) -> &mut Self {
        self.bytes(&number.to_le_bytes())
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= 64 << 10 {
            self.hasher.update(&self.buffer);
            self.buffer.clear();
        }
        self
    }

    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        self.number(text.len() as u64).buffer.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn time(&mut self, time: DateTime<Utc>) -> &mut Self {
        self.number(time.timestamp_micros() as u64)
    }

    #[inline]
    pub(crate) fn reading(&mut self, reading: &Reading) -> &mut Self {
        let id = (reading.time.timestamp_micros(), reading.replicate);
        self.parts(id, reading.value, reading.qualifier.as_ref())
    }

    #[inline]
    fn parts(&mut self, id: (i64, u32), value: f64, qualifier: Option<&Arc<str>>) -> &mut Self {
        let qualifier = qualifier.map_or("", |text| text);
        // Adding zero turns -0.0 into 0.0.
        let numbers =
            [id.0 as u64, (value + 0.0).to_bits(), u64::from(id.1) << 32 | qualifier.len() as u64];
        self.bytes(numbers.map(u64::to_le_bytes).as_flattened());
        if qualifier.is_empty() { self } else { self.bytes(qualifier.as_bytes()) }
    }

    /// The first `digits` hexadecimal digits of the hash.
    pub(crate) fn finish(mut self, digits: usize) -> String {
        self.hasher.update(&self.buffer).finalize().to_hex()[..digits].to_owned()
    }
}

/// Checks a pass, puts its readings in order, and stamps it and its windows with digests.
/// [`submit_changed`](crate::submit_changed) does this itself.
pub fn stamp(pass: &mut Pass) -> Result<(), Error> {
    normalise::check_pass(pass)?;
    for payload in &mut pass.series {
        normalise::normalise(payload)?;
        if let Some(window) = &mut payload.window {
            window.content_digest = Some(of_window(window, &payload.readings));
        }
    }
    pass.content_digest = of_pass(pass);
    Ok(())
}

/// The digest of a normalised payload.
fn of_window(window: &SourceWindow, readings: &ReadingVec) -> String {
    let mut digest = Digest::new("thalweg window 1");
    digest.time(window.from).time(window.to).number(window.dropped_times.len() as u64);
    window.dropped_times.iter().for_each(|&time| _ = digest.time(time));
    for (index, &value) in readings.values().iter().enumerate() {
        digest.parts(readings.id(index), value, readings.qualifier(index));
    }
    digest.finish(32)
}

/// The digest of a pass, if every series has one.
fn of_pass(pass: &Pass) -> Option<String> {
    let sent = pass.series.iter().map(|payload| Some((&payload.name, payload.digest()?)));
    let skipped = pass.skipped.iter().map(|skipped| Some((&skipped.name, &skipped.digest)));
    let mut series = sent.chain(skipped).collect::<Option<Vec<_>>>()?;
    series.sort_unstable();
    let mut digest = Digest::new("thalweg pass 1");
    series.iter().for_each(|(name, content)| _ = digest.text(name).text(content));
    Some(digest.finish(32))
}
