//! Noticing a file from elsewhere by signs that prove nothing alone: coordinates above the header, and columns
//! that have one text throughout. A station is surveyed again and a status changes, but its values then stay.

use thalweg_wire::series::{Reading, Span};

use super::origin::Origin;
use crate::{Parsed, error::Quoted, layout::words};

const MAX_SIGNS: usize = 12;
const MAX_NAME_BYTES: usize = 100;
/// So many of a file's series are compared with the stored ones.
const MAX_COMPARED: usize = 3;

/// A sign that has changed since the source's earlier files.
#[derive(Clone, Debug)]
pub(crate) struct Suspicion(String);

impl Suspicion {
    /// That of the first of `signs` to differ from what is `remembered`, which they then replace.
    pub(super) fn of<'a>(
        signs: impl Iterator<Item = (&'a str, &'a str)>,
        remembered: &mut Origin,
    ) -> Option<Self> {
        let mut suspicion = None;
        for (name, now) in signs.filter(|(name, _)| name.len() <= MAX_NAME_BYTES) {
            let key = words::folded(name);
            if let Some(before) = remembered.get(&key).filter(|before| !are_same(before, now)) {
                let [name, now, before] = [name, now, before].map(Quoted);
                suspicion.get_or_insert(Self(format!(
                    "its {name} is {now}, and that of the source's earlier files was {before}"
                )));
            }
            if remembered.len() < MAX_SIGNS || remembered.contains_key(&key) {
                remembered.insert(key, now.to_owned());
            }
        }
        suspicion
    }

    /// The stored readings that would settle it.
    pub(crate) fn doubts(parsed: &Parsed) -> impl Iterator<Item = (&str, Span)> {
        let count = if parsed.suspicion.is_some() { MAX_COMPARED } else { 0 };
        parsed
            .series
            .iter()
            .take(count)
            .map(|series| (&*series.name, parsed.span().unwrap_or(Span::ALL)))
    }

    /// Objects if most of the `stored` values would change, and warns if there are none to go by.
    pub(crate) fn settle(self, stored: &[Vec<Reading>], parsed: &mut Parsed) {
        let (mut compared, mut changed) = (0, 0);
        for (series, stored) in parsed.series.iter().zip(stored) {
            for old in stored.iter().filter(|old| old.replicate == 0) {
                let times = series.readings.micros();
                let at = times.partition_point(|&time| time < old.time.timestamp_micros());
                let is_sent = times.get(at) == Some(&old.time.timestamp_micros());
                // Two rain gauges agree on every dry day.
                if is_sent && (old.value, series.readings.values()[at]) != (0.0, 0.0) {
                    compared += 1;
                    changed += usize::from(old.value != series.readings.values()[at]);
                }
            }
        }
        let advice = "if it is from elsewhere, give it another --source, and if that tells nothing, give --site none";
        if compared < 2 {
            parsed.warnings.push(format!("{}; {advice}", self.0));
        } else if changed * 2 > compared {
            parsed.objections.push(format!("{}, and most values would change; {advice}", self.0));
        }
    }
}

fn are_same(before: &str, now: &str) -> bool {
    match (before.parse::<f64>(), now.parse::<f64>()) {
        // Coordinates to a hundredth of a degree are within a kilometre.
        (Ok(before), Ok(now)) if before.abs() <= 180.0 => (before - now).abs() < 0.01,
        _ => words::folded(before) == words::folded(now),
    }
}
