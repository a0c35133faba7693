//! All that one reading has been. Nothing here does I/O.

use crate::{Id, Reading, Version, overlay::Overlay};

/// The versions of one reading, each list in the order of passes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Track {
    pub(crate) id: Id,
    /// What readers have been shown.
    pub(crate) shown: Vec<Version>,
    /// What the source has said, if that has ever differed.
    pub(crate) raw: Option<Vec<Version>>,
    /// The replacements that only put back an earlier pass's word here, and said nothing of their own.
    pub(crate) restored_by: Vec<u64>,
}

impl Track {
    pub(crate) fn empty(id: Id) -> Self {
        Self { id, shown: Vec::new(), raw: None, restored_by: Vec::new() }
    }

    /// What the source has said.
    pub(crate) fn raw(&self) -> &[Version] {
        self.raw.as_ref().unwrap_or(&self.shown)
    }

    pub(crate) fn current(&self) -> Option<&Reading> {
        standing_after(&self.shown, u64::MAX)
    }

    /// The track once `pass` has shown it through `overlay`. `said` is what the source says in that
    /// pass, if it says anything: a reading, or that there is none.
    pub(crate) fn after(
        &self,
        pass: u64,
        said: Option<Option<Reading>>,
        overlay: &Overlay,
    ) -> Self {
        let mut raw = self.raw().to_vec();
        if let Some(reading) = said {
            supersede(&mut raw, reading, pass);
        }
        let of_source = standing_after(&raw, pass);
        let to_show = overlay.show(self.id, of_source);
        let restored_by = self.restored_by.clone();
        if self.raw.is_none() && to_show.as_ref() == of_source {
            return Self { id: self.id, shown: raw, raw: None, restored_by };
        }
        let mut shown = self.shown.clone();
        if to_show.as_ref() != self.current() {
            supersede(&mut shown, to_show, pass);
        }
        Self { id: self.id, shown, raw: Some(raw), restored_by }
    }

    /// One track with all of its own past, and the `other`'s for the passes after which it had no reading.
    pub(crate) fn merged(&self, other: &Self) -> Self {
        let has_differed = self.raw.is_some() || other.raw.is_some();
        let mut restored_by = [&self.restored_by[..], &other.restored_by].concat();
        restored_by.sort_unstable();
        restored_by.dedup();
        restored_by.retain(|&pass| !self.has_word_of(pass) && !other.has_word_of(pass));
        Self {
            id: self.id,
            shown: laid_over(&self.shown, &other.shown),
            raw: has_differed.then(|| laid_over(self.raw(), other.raw())),
            restored_by,
        }
    }

    /// Whether the source's versions here are all ones that `parts` have, under the same passes. In a merged track
    /// one is not if it shows through only once another is withdrawn.
    pub(crate) fn keeps_passes_of(&self, parts: [&Self; 2]) -> bool {
        self.raw().iter().filter(|version| version.has_stood()).all(|version| {
            let is_own = |part: &&Self| {
                version_after(part.raw(), version.pass).is_some_and(|own| own.pass == version.pass)
            };
            parts.iter().any(is_own)
        })
    }

    fn has_word_of(&self, pass: u64) -> bool {
        !self.restored_by.contains(&pass) && writes(self.raw()).iter().any(|(one, _)| *one == pass)
    }
}

/// The `upper` versions, with those beneath wherever they show through.
fn laid_over(upper: &[Version], beneath: &[Version]) -> Vec<Version> {
    let mut passes: Vec<_> =
        [upper, beneath].into_iter().flat_map(writes).map(|(pass, _)| pass).collect();
    passes.sort_unstable();
    passes.dedup();
    let mut all = Vec::new();
    let mut before = None;
    for pass in passes {
        let now = version_after(upper, pass).or_else(|| version_after(beneath, pass));
        // Between two that are none, the pass has withdrawn the reading again, and that must be kept too.
        if now != before || now.is_none() {
            supersede(&mut all, now.map(|version| version.reading.clone()), pass);
        }
        before = now;
    }
    all
}

fn supersede(versions: &mut Vec<Version>, new: Option<Reading>, pass: u64) {
    match versions.last_mut() {
        Some(last) if last.superseded_by.is_none() => last.superseded_by = Some(pass),
        // A replacement can withdraw what the pass that it replaces had withdrawn. Only a version can
        // bear a withdrawal, so it gets one that never stands.
        Some(last) if new.is_none() => {
            let reading = last.reading.clone();
            versions.push(Version { reading, pass, superseded_by: Some(pass) });
        }
        _ => {}
    }
    versions.extend(new.map(|reading| Version { reading, pass, superseded_by: None }));
}

/// The version that stood just after `pass`.
pub(crate) fn version_after(versions: &[Version], pass: u64) -> Option<&Version> {
    let version = versions[..versions.partition_point(|version| version.pass <= pass)].last()?;
    version.superseded_by.is_none_or(|by| by > pass).then_some(version)
}

/// The reading as it stood just after `pass`.
pub(crate) fn standing_after(versions: &[Version], pass: u64) -> Option<&Reading> {
    version_after(versions, pass).map(|version| &version.reading)
}

/// Each pass that wrote or withdrew the reading, with what it left, the latest first.
pub(crate) fn writes(versions: &[Version]) -> Vec<(u64, Option<&Version>)> {
    let mut writes: Vec<(u64, Option<&Version>)> = Vec::new();
    for version in versions.iter().rev() {
        let next = writes.last().map(|(pass, _)| *pass);
        writes.extend(version.superseded_by.filter(|by| Some(*by) != next).map(|by| (by, None)));
        writes.push((version.pass, Some(version)));
    }
    writes
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, option, prelude::*};

    use super::*;
    use crate::Span;

    /// Each pass says nothing, withdraws the reading, or gives it a value.
    fn any_track() -> impl Strategy<Value = Track> {
        vec(option::of(option::of(0..3_u8)), 0..8).prop_map(|passes| {
            let mut track = Track::empty((Span::ALL.from, 0));
            for (pass, said) in (1..).zip(passes) {
                let reading = |value: u8| Reading::new(Span::ALL.from, value.into());
                if let Some(said) = said {
                    supersede(&mut track.shown, said.map(reading), pass);
                }
            }
            track
        })
    }

    proptest! {
        #[test]
        fn a_merged_track_has_every_state_of_both_and_a_key_for_each_version(own in any_track(), other in any_track()) {
            let merged = own.merged(&other).shown;
            for pass in 0..9 {
                let either = standing_after(&own.shown, pass).or(standing_after(&other.shown, pass));
                prop_assert_eq!(standing_after(&merged, pass), either);
            }
            let key = |version: &Version| version.superseded_by.unwrap_or(u64::MAX);
            prop_assert!(merged.is_sorted_by(|a, b| a.pass < b.pass && key(a) < key(b)));
            prop_assert_eq!(&Track::empty(own.id).merged(&own), &own);
        }
    }
}
