//! One source's records as they were read, and the commit that is being made of what changes.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, SubsecRound, Utc};
use serde::Serialize;
use serde_json::Value;
use thalweg_log::engine::Clock;
use thalweg_store::{Changes, Commit, Revision, Store};

use super::{
    READINGS_TABLE, extent, notices,
    records::{self, SeriesRecord, SeriesState, SourceRecord, pass_key},
};
use crate::{
    Cause, CorrectionRecord, Error, Pass, PassRecord, Report, SeriesReport, Status,
    error::rejected,
    overlay::Overlay,
    source_pattern,
    undoing::{Undoing, Undone},
};

/// It holds no lock. Its commit expects the source's row as it was, and every commit rewrites that row.
pub(super) struct Transaction<'a> {
    pub(super) store: &'a dyn Store,
    pub(super) clock: &'a Clock,
    pub(super) name: String,
    /// Who makes an amendment.
    pub(super) author: Option<String>,
    pub(super) max_differences: usize,
    pub(super) source: SourceRecord,
    pub(super) is_deleted: bool,
    pub(super) series: BTreeMap<String, SeriesState>,
    /// By series and number, the dropped ones too.
    pub(super) corrections: BTreeMap<String, BTreeMap<u64, CorrectionRecord>>,
    pub(super) undoings: Vec<Undoing>,
    pub(super) commit: Commit,
    /// The series whose readings must be as they were read.
    pub(super) relied_on: BTreeSet<String>,
    number: u64,
    in_effect_since: DateTime<Utc>,
    read: AsRead,
}

struct AsRead {
    source: Option<SourceRecord>,
    revision: Revision,
    series: BTreeMap<String, SeriesState>,
    corrections: BTreeMap<u64, CorrectionRecord>,
}

impl<'a> Transaction<'a> {
    pub(super) async fn begin(
        store: &'a dyn Store,
        clock: &'a Clock,
        name: &str,
        max_differences: usize,
    ) -> Result<Self, Error> {
        // Read first, so that its revision vouches for all that is read after it.
        let (found, revision) = records::source(store, name).await?;
        let source = found.clone().unwrap_or_else(|| SourceRecord::new(name));
        let series = records::series(store, &source_pattern(name)?).await?;
        let mut by_number = BTreeMap::new();
        let mut corrections: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        if source.corrections > 0 {
            let all = records::all::<CorrectionRecord>(store, records::CORRECTIONS_TABLE, name);
            for record in all.await? {
                let of_series = corrections.entry(record.correction.series.clone()).or_default();
                of_series.insert(record.number(), record.clone());
                by_number.insert(record.number(), record);
            }
        }
        let undoings = match source.has_undoings {
            true => records::all(store, records::UNDOINGS_TABLE, name).await?,
            false => Vec::new(),
        };
        Ok(Self {
            store,
            clock,
            name: name.to_owned(),
            author: None,
            max_differences,
            number: source.passes + 1,
            in_effect_since: source.in_effect_since(),
            source,
            is_deleted: false,
            series: series.clone(),
            corrections,
            undoings,
            commit: Commit::new(),
            relied_on: BTreeSet::new(),
            read: AsRead { source: found, revision, series, corrections: by_number },
        })
    }

    pub(super) fn is_new(&self) -> bool {
        self.read.source.is_none()
    }

    pub(super) fn contended(&self) -> Error {
        Error::Contended { of: self.name.clone() }
    }

    pub(super) async fn check_still_current(&self) -> Result<(), Error> {
        let (_, revision) = records::source(self.store, &self.name).await?;
        if revision == self.read.revision { Ok(()) } else { Err(self.contended()) }
    }

    /// Refuses a pass that a derived source did not work out, and one that no derivation stands behind.
    pub(super) fn check_cause(&self, cause: &Cause) -> Result<(), Error> {
        let name = &self.name;
        match (self.source.info.derivation.is_some(), *cause == Cause::Derived) {
            (true, false) => Err(rejected(format!(
                "source {name:?} is derived; change its inputs, correct it, or run `thalweg derive remove`"
            ))),
            (false, true) => Err(rejected(format!("source {name:?} is not derived"))),
            _ => Ok(()),
        }
    }

    /// The error for taking back a pass that is settled.
    pub(super) fn settled(&self) -> Error {
        let before = self.source.settled;
        match self.source.info.pruned {
            Some(_) => Error::Pruned { of: self.name.clone(), before },
            None => rejected(format!(
                "no pass up to {before} can be taken back, since series that overlapped have been joined; \
                 `thalweg revert` brings back an earlier state"
            )),
        }
    }

    pub(super) fn check_not_renamed(&self) -> Result<(), Error> {
        match self.source.moved_to.clone() {
            Some(to) => Err(Error::Renamed { from: self.name.clone(), to }),
            None => Ok(()),
        }
    }

    /// Goes on from the record of another source, which is renamed to this one.
    pub(super) fn take_over(&mut self, source: SourceRecord) {
        self.number = source.passes + 1;
        self.in_effect_since = source.in_effect_since();
        self.source = source;
        self.source.info.name.clone_from(&self.name);
    }

    /// The number that a new pass gets.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// The time of that pass, which is never before the last one's.
    pub(super) fn time(&mut self) -> DateTime<Utc> {
        self.source.last_at_ms = self.source.last_at_ms.max(self.clock.millis());
        DateTime::from_timestamp_millis(self.source.last_at_ms).unwrap_or_default()
    }

    /// When the last pass took effect. No later one can do so before that.
    pub(super) fn in_effect_since(&self) -> DateTime<Utc> {
        self.in_effect_since
    }

    /// The record of a series, or of a name that it had.
    pub(super) fn record(&self, series: &str) -> Option<&SeriesRecord> {
        self.series.get(series)?.record.as_ref()
    }

    /// The same, which is made if there is none.
    pub(super) fn record_mut(&mut self, series: &str) -> &mut SeriesRecord {
        self.series.entry(series.to_owned()).or_default().record.get_or_insert_default()
    }

    /// The record of a series that a person has named.
    pub(super) fn existing(&self, series: &str) -> Result<&SeriesRecord, Error> {
        match self.record(series) {
            None => Err(Error::UnknownSeries { series: series.to_owned() }),
            Some(SeriesRecord { moved_to: Some(to), .. }) => {
                Err(Error::Renamed { from: series.to_owned(), to: to.clone() })
            }
            Some(record) => Ok(record),
        }
    }

    /// The source's series, without the names that they have had.
    pub(super) fn series_names(&self) -> Vec<String> {
        self.series.keys().filter(|name| self.existing(name).is_ok()).cloned().collect()
    }

    /// The corrections of a series that stand.
    pub(super) fn corrections_of<'s>(
        &'s self,
        series: &str,
    ) -> impl Iterator<Item = &'s CorrectionRecord> + use<'s> {
        let all = self.corrections.get(series).into_iter().flat_map(BTreeMap::values);
        all.filter(|record| record.dropped_by.is_none())
    }

    pub(super) fn overlay(&self, series: &str) -> Overlay {
        let metadata = self.record(series).map(|record| record.metadata.clone());
        let valid = metadata.unwrap_or_default().valid_range();
        Overlay::new(self.corrections_of(series).cloned().collect(), valid)
    }

    /// The corrections that stood, and that more readings contest now than did.
    pub(super) fn newly_contested(&self) -> Vec<String> {
        self.contests(|then, now| then < now)
    }

    /// The corrections that stood, and whose counts of contesting readings then and now are `wanted`.
    fn contests(&self, wanted: impl Fn(u64, u64) -> bool) -> Vec<String> {
        let mut all: Vec<_> = self.corrections.values().flatten().collect();
        all.retain(|(number, now)| {
            let then = self.read.corrections.get(number);
            then.is_some_and(|then| wanted(then.contested, now.contested))
        });
        all.sort_unstable_by_key(|(number, _)| **number);
        all.into_iter().map(|(_, record)| record.id.clone()).collect()
    }

    pub(super) fn undone(&self) -> Undone {
        Undone::new(&self.undoings, self.source.settled)
    }

    /// The same, were there one more undoing.
    pub(super) fn undone_with(&self, undoing: &Undoing) -> Undone {
        Undone::new(
            &[&self.undoings[..], std::slice::from_ref(undoing)].concat(),
            self.source.settled,
        )
    }

    pub(super) fn add_undoing(&mut self, undoing: Undoing) -> Result<(), Error> {
        self.source.has_undoings = true;
        self.put(records::UNDOINGS_TABLE, &pass_key(undoing.pass), &undoing)
    }

    /// Sets a row of one of the tables whose scope is the source.
    pub(super) fn put(
        &mut self,
        table: &str,
        key: &str,
        value: &impl Serialize,
    ) -> Result<(), Error> {
        let mut changes = Changes::new(table, &self.name)?;
        changes.put(key, value)?;
        self.commit.add(changes);
        Ok(())
    }

    /// Replaces the source's settings. It must come before this pass is recorded.
    pub(super) fn set_settings(&mut self, settings: Value) -> Result<(), Error> {
        let new = Some(settings).filter(|settings| !settings.is_null());
        let old = std::mem::replace(&mut self.source.info.settings, new);
        // Kept for a revert to the last applied pass. Passes that changed no reading may have
        // replaced the settings since then, and the first to do so has kept the right ones.
        let last = self.source.last_applied();
        if old != self.source.info.settings && self.source.settings_kept_for < last {
            self.source.settings_kept_for = last;
            self.put(records::SETTINGS_TABLE, &pass_key(last), &old)?;
        }
        Ok(())
    }

    /// The record of a new pass, for [`put_pass`](Self::put_pass).
    pub(super) fn new_pass(&mut self, pass: &Pass, report: &Report) -> PassRecord {
        let before = self.in_effect_since();
        let at = self.time();
        let since = match report.status {
            Status::Applied => {
                pass.published_at.map_or(at, |time| time.trunc_subsecs(3)).max(before)
            }
            _ => before,
        };
        self.source.effective_at = Some(since).filter(|since| *since != at);
        PassRecord {
            pass: self.number(),
            status: report.status,
            at,
            effective_at: self.source.effective_at,
            label: pass.label.clone(),
            cause: pass.cause.clone(),
            author: pass.author.clone(),
            published_at: pass.published_at,
            read_with: pass.read_with.clone(),
            window: pass.window,
            file_digest: pass.file_digest.clone(),
            takes_back: Vec::new(),
            touched: report.touched(),
            counts: report.counts,
            reasons: report.reasons.clone(),
            approve: report.approve.clone(),
        }
    }

    pub(super) fn put_pass(&mut self, record: PassRecord) -> Result<(), Error> {
        self.source.passes = self.source.passes.max(record.pass);
        self.put(records::PASSES_TABLE, &pass_key(record.pass), &record)?;
        if record.status == Status::Applied {
            let last_sent = self.source.last_sent.unwrap_or(self.source.last_applied());
            self.source.last_sent = (record.cause != Cause::Source).then_some(last_sent);
            if record.counts.new > 0 && matches!(record.cause, Cause::Source | Cause::Derived) {
                self.source.info.last_new_at = Some(record.at);
            }
            self.source.info.applied = Some(record);
        }
        Ok(())
    }

    /// The pass that an amendment is recorded as, before it has any content.
    pub(super) fn pass_of_a_person(&self, cause: Cause, label: String) -> Pass {
        let mut pass = Pass::partial(&self.name);
        let end = label.floor_char_boundary(thalweg_wire::limits::MAX_NAME_BYTES);
        pass.label = Some(label[..end].replace(char::is_control, " "));
        pass.cause = cause;
        pass.author.clone_from(&self.author);
        pass
    }

    /// Records an amendment that did this to these series, if only on paper.
    pub(super) fn record_amendment(
        &mut self,
        cause: Cause,
        label: String,
        series: Vec<SeriesReport>,
        takes_back: Vec<u64>,
    ) -> Result<Report, Error> {
        let mut report = Report::of(&self.name, None, series);
        report.status = Status::Applied;
        report.pass = Some(self.number());
        let record = self.new_pass(&self.pass_of_a_person(cause, label), &report);
        self.put_pass(PassRecord { takes_back, ..record })?;
        Ok(report)
    }

    /// The commit, which is empty if there is nothing new to record.
    pub(super) async fn finish(&mut self) -> Result<Commit, Error> {
        let mut commit = std::mem::take(&mut self.commit);
        let mut rows = Changes::new(records::SERIES_TABLE, &self.name)?;
        for (name, state) in &mut self.series {
            if let Some(record) = &mut state.record {
                extent::fill_in(self.store, name, record).await?;
            }
            if state.record.as_ref() != self.read.series.get(name).and_then(|s| s.record.as_ref()) {
                match &state.record {
                    Some(record) => rows.put(name, record),
                    None => rows.delete(name),
                }?;
            }
        }
        commit.add(rows);

        let mut rows = Changes::new(records::CORRECTIONS_TABLE, &self.name)?;
        self.source.info.contested = 0;
        for (number, record) in self.corrections.values().flatten() {
            self.source.info.contested += u64::from(record.contested > 0);
            if self.read.corrections.get(number) != Some(record) {
                rows.put(&pass_key(*number), record)?;
            }
        }
        commit.add(rows);

        let as_it_was = self.read.source.clone().unwrap_or_else(|| SourceRecord::new(&self.name));
        if commit.is_empty() && self.source == as_it_was && !self.is_deleted {
            return Ok(Commit::new());
        }
        if !self.is_deleted && self.source.moved_to.is_none() {
            let contested = self.contests(|then, now| then == 0 && now > 0);
            let now = DateTime::from_timestamp_millis(self.clock.millis()).unwrap_or_default();
            for notice in notices::between(&as_it_was.info, &self.source.info, &contested, now) {
                notice.publish_in(&mut commit)?;
            }
        }
        let mut own_row = Changes::new(records::SOURCES_TABLE, &self.name)?;
        match self.is_deleted {
            true => own_row.delete(records::SOURCE_KEY),
            false => own_row.put(records::SOURCE_KEY, &self.source),
        }?
        .expect(self.read.revision);
        commit.add(own_row);
        // These catch writes to the readings that did not come through a pass.
        for name in &self.relied_on {
            let mut readings = Changes::new(READINGS_TABLE, name)?;
            readings.expect(self.read.series.get(name).map_or(Revision(0), |state| state.revision));
            commit.add(readings);
        }
        Ok(commit)
    }
}
