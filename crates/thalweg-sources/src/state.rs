//! How each scheduled source is doing, in the table `thalweg/polls`, and the notices that its changes call for.
//!
//! It is kept apart from the source's own record, which a long pass relies on, and which a poll would
//! otherwise change under it.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_ingest::{Notice, NoticeKind, Pattern, UnreadableFile};
use thalweg_log::Error;
use thalweg_store::{Changes, Commit, Partitions, Revision, Scan, Store};

use crate::schedule::after;

const TABLE: &str = "thalweg/polls";
/// The other keys of a source's partition are digests, one for each unreadable file.
const KEY: &str = "state";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    /// The configuration that last scheduled it, and the [entry](crate::Source::id) there.
    pub(crate) owner: Option<String>,
    pub(crate) entry: String,
    /// When it was first scheduled.
    pub(crate) since: Option<DateTime<Utc>>,
    pub(crate) last_attempt: Option<DateTime<Utc>>,
    pub(crate) expect_every: Option<Duration>,
    /// Whether the last notice said so.
    pub(crate) is_silent: bool,
    pub(crate) polling: Polling,
    /// By their paths below the watched folder.
    #[serde(skip)]
    pub(crate) unreadable: BTreeMap<String, UnreadableFile>,
}

/// What only a [`Polled`](crate::Polled) source has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Polling {
    /// A digest of the settings of its last poll.
    pub(crate) settings: String,
    pub(crate) lease: Option<Lease>,
    pub(crate) next_poll: Option<DateTime<Utc>>,
    pub(crate) next_sweep: Option<DateTime<Utc>>,
    /// Until when its server has asked to be left alone.
    pub(crate) not_before: Option<DateTime<Utc>>,
    pub(crate) last_success: Option<DateTime<Utc>>,
    /// How many polls in a row have failed, and why the last did.
    pub(crate) failures: u32,
    pub(crate) error: Option<String>,
    pub(crate) sweep_error: Option<String>,
}

/// One scheduler's sole right to fetch a source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) holder: String,
    pub(crate) until: DateTime<Utc>,
}

impl State {
    /// Why it counts as failed, if it does.
    pub(crate) fn failure(&self) -> Option<String> {
        let of_sweep =
            self.polling.sweep_error.iter().map(|error| format!("its full sweep: {error}"));
        let of_files =
            self.unreadable.values().map(|file| format!("{}: {}", file.file, file.error));
        let mut all = self.polling.error.iter().cloned().chain(of_sweep).chain(of_files);
        let first = all.next()?;
        Some(match all.count() {
            0 => first,
            more => format!("{first} (and {more} more)"),
        })
    }

    /// When it is silent, unless a reading comes first.
    pub(crate) fn silent_from(&self, last_new: Option<DateTime<Utc>>) -> Option<DateTime<Utc>> {
        Some(after(last_new.or(self.since)?, self.expect_every?))
    }

    /// Why it counts as silent, if it does.
    pub(crate) fn silence(
        &self,
        last_new: Option<DateTime<Utc>>,
        now: DateTime<Utc>,
    ) -> Option<String> {
        self.silent_from(last_new).filter(|from| *from <= now)?;
        let since = last_new.or(self.since)?.format("%FT%TZ");
        let every = humantime::format_duration(self.expect_every?);
        Some(format!("no new reading since {since}, and one is expected every {every}"))
    }
}

/// The state of each source that has one.
pub(crate) async fn all(
    store: &dyn Store,
    names: &Pattern,
) -> Result<BTreeMap<String, State>, Error> {
    let mut states = BTreeMap::new();
    for partition in store.partitions(Partitions::new(TABLE, names.clone())).await? {
        let state = Stored::read(store, &partition.scope).await?.state;
        if state != State::default() {
            states.insert(partition.scope, state);
        }
    }
    Ok(states)
}

/// A source's state as it was read.
pub(crate) struct Stored<'a> {
    source: &'a str,
    revision: Revision,
    pub(crate) state: State,
}

impl<'a> Stored<'a> {
    pub(crate) async fn read(store: &dyn Store, source: &'a str) -> Result<Self, Error> {
        let page = store.scan(Scan::new(TABLE, source).whole()).await?;
        let mut state = State::default();
        let mut unreadable = BTreeMap::new();
        for (key, json) in page.rows.iter() {
            if key == KEY {
                state = serde_json::from_str(json).map_err(thalweg_wire::Error::from)?;
            } else {
                let (path, file) = serde_json::from_str(json).map_err(thalweg_wire::Error::from)?;
                unreadable.insert(path, file);
            }
        }
        Ok(Self { source, revision: page.revision, state: State { unreadable, ..state } })
    }

    /// Commits `new` with `notices`, and tells whether it did. It does not if another scheduler has changed
    /// the state since it was read, so of those that see one change, only one tells of it.
    pub(crate) async fn replace(
        &self,
        store: &dyn Store,
        new: &State,
        notices: &[Notice],
    ) -> Result<bool, Error> {
        let key_of = |path: &str| blake3::hash(path.as_bytes()).to_hex()[..32].to_owned();
        let old = &self.state.unreadable;
        let mut changes = Changes::new(TABLE, self.source)?;
        changes.expect(self.revision);
        if *new == State::default() {
            changes.delete(KEY)?;
        } else {
            changes.put(KEY, new)?;
        }
        for path in old.keys().filter(|path| !new.unreadable.contains_key(*path)) {
            changes.delete(&key_of(path))?;
        }
        for row in new.unreadable.iter().filter(|(path, file)| old.get(*path) != Some(file)) {
            changes.put(&key_of(row.0), &row)?;
        }

        let mut commit = Commit::from(changes);
        notices.iter().try_for_each(|notice| notice.publish_in(&mut commit))?;
        match store.commit(commit).await {
            Ok(_) => Ok(true),
            Err(error) => error.unless_conflict().map(|()| false),
        }
    }

    /// What there is to tell if the state becomes `new`, which is silent for this reason.
    pub(crate) fn notices(
        &self,
        new: &State,
        silence: Option<String>,
        now: DateTime<Utc>,
    ) -> Vec<Notice> {
        let mut notices = Vec::new();
        let mut ended = Vec::new();
        for (kind, was, is) in [
            (NoticeKind::Failed, self.state.failure().is_some(), new.failure()),
            (NoticeKind::Silent, self.state.is_silent, silence),
        ] {
            match (was, is) {
                (false, Some(message)) => {
                    notices.push(Notice::new(kind, self.source, now, message))
                }
                (true, None) => ended.push(kind),
                _ => {}
            }
        }
        // A recovery comes first, so that the last word is about what is wrong now.
        if !ended.is_empty() {
            notices.insert(0, Notice::recovered(self.source, now, ended));
        }
        notices
    }
}
