//! The sources under one watch, and keeping their stored states in step with what becomes of their files.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use thalweg_ingest::UnreadableFile;
use tokio::time::Instant;

use crate::{
    Intake, Outcome, Watch, intake::Entry, naming::label_of, scheduler::STORE_RETRY, state::State,
};

#[derive(Debug)]
pub(crate) struct Roster {
    watch: Arc<Watch>,
    sources: BTreeMap<String, Member>,
    /// When the files that were there at the start have had their chance to settle. Absent before the first look.
    settled: Option<Instant>,
}

#[derive(Debug, Default)]
struct Member {
    /// Whether it is a source, and not only the name under which a folder's failure is shown.
    is_expected: bool,
    /// Whether it has had no file since the start, and has been told of as silent before.
    is_gone: bool,
    /// Whether anything has been told of it.
    is_told: bool,
    /// By their paths below the watched folder.
    unreadable: BTreeMap<String, UnreadableFile>,
    /// Those that are to be taken from the stored state.
    mended: Vec<String>,
    last_attempt: Option<DateTime<Utc>>,
    /// When its state is next to be recorded.
    due: Option<Instant>,
}

impl Roster {
    /// It goes on from what was stored, so that a file which failed before a restart is no news after it.
    pub(crate) fn new(watch: Arc<Watch>, intake: &Intake) -> Self {
        let stored = intake.at_start.lock().remove(&watch.id()).unwrap_or_default();
        let member = |(source, state): (String, State)| {
            let member = Member {
                is_expected: state.expect_every.is_some(),
                is_gone: state.is_silent,
                unreadable: state.unreadable,
                due: Some(Instant::now()),
                ..Member::default()
            };
            (source, member)
        };
        let mut roster =
            Self { sources: stored.into_iter().map(member).collect(), settled: None, watch };
        if let Some(source) = roster.watch.only_source() {
            roster.expect(&source);
        }
        roster
    }

    pub(crate) fn has_looked(&self) -> bool {
        self.settled.is_some()
    }

    fn member(&mut self, source: &str) -> &mut Member {
        self.sources.entry(source.to_owned()).or_default()
    }

    fn key_of(&self, path: &Path) -> String {
        self.watch.id_of(path).to_string_lossy().into_owned()
    }

    /// Notes that a source has a file.
    pub(crate) fn expect(&mut self, source: &str) {
        let is_awaited = self.watch.expect_every.is_some();
        let member = self.member(source);
        if is_awaited && !member.is_expected {
            member.due = Some(Instant::now());
        }
        member.is_expected = true;
        member.is_gone = false;
    }

    pub(crate) fn attempt(&mut self, source: &str, intake: &Intake) {
        let member = self.member(source);
        member.last_attempt = Some(intake.now());
        member.is_told = true;
        member.due = Some(Instant::now());
    }

    /// Notes what is wrong with a file or a folder, and tells of it if this process has not.
    pub(crate) fn fail(&mut self, source: &str, path: &Path, error: String, intake: &Intake) {
        let key = self.key_of(path);
        let file = UnreadableFile::new(source.to_owned(), label_of(path), error);
        let member = self.member(source);
        let is_news = member.unreadable.get(&key) != Some(&file);
        if intake.wants(source) && (is_news || !member.is_told || intake.once.is_some()) {
            intake.tell(source, Outcome::Failed(&format!("{}: {}", file.file, file.error)));
        }
        member.is_told = true;
        if is_news {
            member.mended.retain(|mended| *mended != key);
            member.unreadable.insert(key, file);
            member.due = Some(Instant::now());
        }
    }

    /// Notes that a file has been read. A change alone clears nothing, or a broken file that grows would fail
    /// and recover with each row.
    pub(crate) fn clear(&mut self, source: &str, path: &Path) {
        let key = self.key_of(path);
        self.member(source).mend(|failed| *failed == key);
    }

    /// Clears the failures of what is no longer there. Of what lies in a closed folder, nothing is known.
    pub(crate) fn keep_only<'a>(
        &mut self,
        files: impl Iterator<Item = &'a PathBuf>,
        closed: impl Iterator<Item = &'a PathBuf>,
    ) {
        self.settled
            .get_or_insert(Instant::now().checked_add(self.watch.settle).unwrap_or(Instant::now()));
        let closed: Vec<_> = closed.map(|path| self.watch.id_of(path)).collect();
        if !closed.is_empty() {
            self.sources.values_mut().for_each(|member| member.is_gone = false);
        }
        if self.sources.values().all(|member| member.unreadable.is_empty()) {
            return;
        }
        let there: HashSet<_> = files.map(|path| self.key_of(path)).collect();
        let is_closed = |key: &str| closed.iter().any(|folder| Path::new(key).starts_with(folder));
        for member in self.sources.values_mut() {
            member.mend(|key| !there.contains(key) && !is_closed(key));
        }
    }

    /// Stores what has changed, and judges the sources that may have gone silent.
    pub(crate) async fn record(&mut self, intake: &Intake) {
        let now = Instant::now();
        // Until then a source may look silent only because its newest file has not been read.
        if intake.once.is_none() && self.watch.expect_every.is_some() && Some(now) < self.settled {
            return;
        }
        let id = self.watch.id();
        for (source, member) in self.sources.iter_mut().filter(|(source, _)| intake.wants(source)) {
            if member.due.is_some_and(|due| due <= now) {
                let expect_every = self.watch.expect_every.filter(|_| member.is_expected);
                member.record(Entry { id: &id, source, expect_every }, intake).await;
            }
            if intake.once.is_some() && member.is_expected && !member.is_told && !member.is_gone {
                intake.tell_unchanged(source).await;
            }
        }
        self.sources.retain(|_, member| !member.is_gone);
    }
}

impl Member {
    fn mend(&mut self, is_mended: impl Fn(&String) -> bool) {
        for (key, _) in self.unreadable.extract_if(.., |key, _| is_mended(key)) {
            self.mended.push(key);
            self.due = Some(Instant::now());
        }
    }

    async fn record(&mut self, entry: Entry<'_>, intake: &Intake) {
        let change = |state: &mut State| {
            self.mended.iter().for_each(|key| _ = state.unreadable.remove(key));
            state.unreadable.extend(self.unreadable.clone());
            state.last_attempt = state.last_attempt.max(self.last_attempt);
        };
        // That is how a station that has been taken away stops being expected.
        let recorded = match self.is_gone {
            true => intake
                .update(entry.source, |state| *state = State::default())
                .await
                .map(|()| STORE_RETRY),
            false => intake.record(entry, change).await,
        };
        let rest = match recorded {
            Ok(rest) => {
                self.mended.clear();
                rest
            }
            Err(error) => {
                intake.tell(entry.source, Outcome::Failed(&error.to_string()));
                STORE_RETRY
            }
        };
        self.due = Instant::now().checked_add(rest);
    }
}
