//! Which passes still count. Nothing here does I/O.
//!
//! A reading is what the last pass that counts made of it. An undo, a revert and a replacement each stop
//! some earlier passes from counting, for as long as they count themselves. So passes can be undone in
//! any order, and so can an undo.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

/// A pass that takes others back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Undoing {
    pub(crate) pass: u64,
    pub(crate) takes_back: Vec<RangeInclusive<u64>>,
    /// Whether it says something of its own as well, as a replacement does. What an undo or a revert
    /// writes only follows from other passes, and must not outlast them.
    pub(crate) has_content: bool,
}

impl Undoing {
    /// Whether it takes back a pass up to this one.
    pub(crate) fn reaches(&self, pass: u64) -> bool {
        self.takes_back.iter().any(|passes| *passes.start() <= pass)
    }
}

/// What follows from a source's undoings.
#[derive(Default)]
pub(crate) struct Undone {
    /// Each pass that is taken back, with the one that did so.
    by: BTreeMap<u64, u64>,
    without_content: Vec<u64>,
    /// What the passes up to this one wrote counts for good, since what lay beneath is pruned.
    settled: u64,
}

impl Undone {
    /// `undoings` are in the order of their passes.
    pub(crate) fn new(undoings: &[Undoing], settled: u64) -> Self {
        let mut undone = Self { settled, ..Self::default() };
        // Only a later pass can take one back, so its own fate is known when its turn comes.
        for Undoing { pass, takes_back, .. } in undoings.iter().rev() {
            if undone.by(*pass).is_none() {
                undone.by.extend(takes_back.iter().cloned().flatten().map(|other| (other, *pass)));
            }
        }
        let without_content = undoings.iter().filter(|undoing| !undoing.has_content);
        undone.without_content = without_content.map(|undoing| undoing.pass).collect();
        undone
    }

    /// The pass that has taken this one back.
    pub(crate) fn by(&self, pass: u64) -> Option<u64> {
        self.by.get(&pass).copied()
    }

    /// Whether what this pass wrote is the source's word.
    pub(crate) fn counts(&self, pass: u64) -> bool {
        pass <= self.settled
            || self.by(pass).is_none() && self.without_content.binary_search(&pass).is_err()
    }
}
