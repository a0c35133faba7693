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
}

impl Track {
    pub(crate) fn empty(id: Id) -> Self {
        Self { id, shown: Vec::new(), raw: None }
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
        if self.raw.is_none() && to_show.as_ref() == of_source {
            return Self { id: self.id, shown: raw, raw: None };
        }
        let mut shown = self.shown.clone();
        if to_show.as_ref() != self.current() {
            supersede(&mut shown, to_show, pass);
        }
        Self { id: self.id, shown, raw: Some(raw) }
    }

    /// One track with the versions of both, unless some stood at the same time.
    pub(crate) fn merged(&self, other: &Self) -> Option<Self> {
        let merged = |own: &[Version], theirs: &[Version]| {
            let mut all = [own, theirs].concat();
            all.sort_by_key(|version| version.pass);
            let is_in_turn =
                |a: &Version, b: &Version| a.superseded_by.is_some_and(|by| by <= b.pass);
            all.is_sorted_by(is_in_turn).then_some(all)
        };
        let raw = merged(self.raw(), other.raw())?;
        let has_differed = self.raw.is_some() || other.raw.is_some();
        let shown = merged(&self.shown, &other.shown)?;
        Some(Self { id: self.id, shown, raw: has_differed.then_some(raw) })
    }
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

/// The reading as it stood just after `pass`.
pub(crate) fn standing_after(versions: &[Version], pass: u64) -> Option<&Reading> {
    let version = versions.iter().rfind(|version| version.pass <= pass)?;
    version.superseded_by.is_none_or(|by| by > pass).then_some(&version.reading)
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
