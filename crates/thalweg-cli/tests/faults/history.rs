//! What was asked of a store, and what it answered.

use std::{fs::File, io::Write, path::PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Entry {
    /// Written before the call. With no `Ended`, its outcome is unknown.
    Began {
        id: u64,
        write: Operation,
    },
    Ended {
        id: u64,
        outcome: Outcome,
    },
    /// A follower was given an event.
    Saw {
        follower: String,
        offset: i64,
        payload: String,
    },
    /// `place` is the unit's feed and number.
    Claimed {
        place: String,
        fence: i64,
    },
    /// A worker has done a unit, and may now acknowledge it.
    Handled {
        unit: String,
    },
    /// An acknowledgement was accepted.
    Acknowledged {
        unit: String,
        place: String,
        fence: i64,
    },
    /// Any error, as a person would read it.
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Operation {
    Append { events: usize },
    Push { units: usize },
    Pass,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    /// An append also learns its first offset.
    Stored(Option<i64>),
    Refused,
    Unknown,
}

/// A history in a file that any number of processes add to, an entry in one write.
#[derive(Clone)]
pub(crate) struct Journal(PathBuf);

impl Journal {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub(crate) fn add(&self, entry: Entry) {
        // The line break comes first, so that a line cut short by a kill spoils no other.
        let line = format!("\n{}", serde_json::json!(entry));
        let mut file = File::options().append(true).create(true).open(&self.0).unwrap();
        file.write_all(line.as_bytes()).unwrap();
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        let text = std::fs::read_to_string(&self.0).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub(crate) fn errors(&self) -> Vec<String> {
        let error = |entry| if let Entry::Failed(error) = entry { Some(error) } else { None };
        self.entries().into_iter().filter_map(error).collect()
    }
}
