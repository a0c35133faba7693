//! Writing a series' rows, with its record and its event.

use std::collections::BTreeSet;

use thalweg_log::Event;
use thalweg_store::Changes;
use thalweg_wire::series::ingest_stream;

use super::{
    HISTORY_TABLE, RAW_TABLE, READINGS_TABLE, RESTORED_TABLE, extent, row, tracks::Tracks,
    transaction::Transaction,
};
use crate::{
    Difference, Error, Id, Reading, ReadingVec, SeriesChanged, SeriesReport, Span, Version,
    overlay::Overlay,
    plan::{Plan, Step},
    source_of,
    track::Track,
};

/// Applies a plan to its series.
pub(super) async fn plan(tx: &mut Transaction<'_>, plan: &Plan<'_>) -> Result<(), Error> {
    let series = &plan.payload.name;
    let mut writer = Writer::new(tx, series)?;
    if tx.overlay(series).is_empty() && tx.record(series).is_none_or(|record| !record.has_raw) {
        writer.as_planned(plan, tx.number())?;
    } else {
        let said = plan.edits().map(|edit| (edit.id(), edit.result())).collect();
        writer.through_overlay(tx, said, &BTreeSet::new()).await?;
        writer.report.counts.unchanged = plan.counts.unchanged;
        writer.report.counts.retained = plan.counts.retained;
    }
    writer.finish(tx).await.map(drop)
}

/// Writes what the source now says of these readings, which are in order. Of those that are `restored`, an earlier
/// pass has said it.
pub(super) async fn said(
    tx: &mut Transaction<'_>,
    series: &str,
    said: Vec<(Id, Option<Reading>)>,
    restored: &BTreeSet<Id>,
) -> Result<(), Error> {
    let mut writer = Writer::new(tx, series)?;
    writer.through_overlay(tx, said, restored).await?;
    writer.finish(tx).await.map(drop)
}

/// Shows the readings in `spans` anew, since the series' overlay is no longer `old`.
pub(super) async fn show_again(
    tx: &mut Transaction<'_>,
    series: &str,
    mut old: Overlay,
    mut spans: Vec<Span>,
) -> Result<SeriesReport, Error> {
    let mut new = tx.overlay(series);
    let values = tx.corrections_of(series).map(|record| &record.correction);
    let mut entered: BTreeSet<Id> = values
        .filter(|correction| correction.value.is_some())
        .map(|correction| (correction.span.from, correction.replicate.unwrap_or(0)))
        .collect();
    let mut writer = Writer::new(tx, series)?;
    let mut tracks = Tracks::new(tx.store, series, Span::ALL);
    spans.sort_unstable_by_key(|span| span.from);
    // Where spans overlap, the cursor has already taken what they share.
    for span in spans {
        let start = (span.from, 0);
        loop {
            let next = [tracks.peek(start).await?, entered.range(start..).next().copied()];
            let Some(id) = next.into_iter().flatten().min().filter(|id| id.0 < span.to) else {
                break;
            };
            entered.remove(&id);
            let before = tracks.take(id).await?;
            old.advance(id.0);
            new.advance(id.0);
            let after = before.after(tx.number(), None, &new);
            count_contests(
                tx,
                series,
                old.contested(id, before.raw()),
                new.contested(id, after.raw()),
            );
            writer.replace(&before, &after)?;
        }
    }
    writer.finish(tx).await
}

/// Moves one reading from the counts of the corrections that it contested to those that it contests.
fn count_contests(tx: &mut Transaction<'_>, series: &str, before: Vec<u64>, after: Vec<u64>) {
    let Some(records) = tx.corrections.get_mut(series) else { return };
    for (numbers, step) in [(before, -1), (after, 1)] {
        for number in numbers {
            if let Some(record) = records.get_mut(&number) {
                record.contested = record.contested.saturating_add_signed(step);
            }
        }
    }
}

/// The changes to one series' rows. It is given readings in order.
pub(super) struct Writer {
    current: Changes,
    history: Changes,
    raw: Changes,
    restored: Changes,
    /// What changes for a reader.
    report: SeriesReport,
    max_differences: usize,
    added: Option<[chrono::DateTime<chrono::Utc>; 2]>,
    withdrawn: Vec<Id>,
}

impl Writer {
    pub(super) fn new(tx: &Transaction<'_>, series: &str) -> Result<Self, Error> {
        Ok(Self {
            current: Changes::new(READINGS_TABLE, series)?,
            history: Changes::new(HISTORY_TABLE, series)?,
            raw: Changes::new(RAW_TABLE, series)?,
            restored: Changes::new(RESTORED_TABLE, series)?,
            report: SeriesReport::new(series),
            max_differences: tx.max_differences,
            added: None,
            withdrawn: Vec::new(),
        })
    }

    /// The quick way, for a series that is shown as its source has it. It reads nothing more.
    fn as_planned(&mut self, plan: &Plan<'_>, number: u64) -> Result<(), Error> {
        let mut key = String::new();
        let are_adds = |a: &Step, b: &Step| matches!((a, b), (Step::Add(_), Step::Add(_)));
        for steps in plan.steps.chunk_by(are_adds) {
            let (old, new) = match &steps[0] {
                Step::Add(_) => {
                    self.put_new(&plan.payload.readings, steps, number)?;
                    continue;
                }
                Step::Change(old, new) => (old, Some(new)),
                Step::Withdraw(old) => (old, None),
            };
            row::write_key(&mut key, old.reading.time, old.reading.replicate);
            match new {
                Some(new) => row::put(&mut self.current, &key, new, number)?,
                None => {
                    self.current.delete(&key)?;
                    self.withdrawn.push(old.reading.id());
                }
            }
            row::mark_superseded(&mut key, number);
            row::put(&mut self.history, &key, &old.reading, old.pass)?;
        }
        let times = || plan.edits().filter_map(|edit| Some(edit.result()?.time));
        self.added = times().next().zip(times().next_back()).map(Into::into);
        self.report.counts = plan.counts;
        self.report.touched = plan.touched();
        Ok(())
    }

    /// Runs of new readings that only unchanged ones part, as when gaps are filled, are packed together.
    fn put_new(&mut self, sent: &ReadingVec, steps: &[Step], number: u64) -> Result<(), Error> {
        if let [Step::Add(only)] = steps {
            return Ok(self.current.put_readings(sent, only.clone(), number).map(drop)?);
        }
        let mut new = ReadingVec::default();
        for step in steps {
            if let Step::Add(range) = step {
                new.extend_from(sent, range.clone());
            }
        }
        Ok(self.current.put_readings(&new, 0..new.len(), number).map(drop)?)
    }

    async fn through_overlay(
        &mut self,
        tx: &mut Transaction<'_>,
        said: Vec<(Id, Option<Reading>)>,
        restored: &BTreeSet<Id>,
    ) -> Result<(), Error> {
        let series = &self.report.name.clone();
        let mut overlay = tx.overlay(series);
        let mut tracks = Tracks::new(tx.store, series, Span::ALL);
        for (id, reading) in said {
            let before = tracks.take(id).await?;
            overlay.advance(id.0);
            let mut after = before.after(tx.number(), Some(reading), &overlay);
            after.restored_by.extend(restored.contains(&id).then(|| tx.number()));
            let contested = |track: &Track| overlay.contested(id, track.raw());
            count_contests(tx, series, contested(&before), contested(&after));
            self.replace(&before, &after)?;
        }
        Ok(())
    }

    /// Turns the rows of one reading from the first track into the second.
    pub(super) fn replace(&mut self, before: &Track, after: &Track) -> Result<(), Error> {
        let lacks = |track: &Track, version: &Version| {
            let place = track.shown.binary_search_by_key(&version.pass, |other| other.pass);
            place.map_or(true, |place| track.shown[place] != *version)
        };
        for old in before.shown.iter().filter(|old| lacks(after, old)) {
            // A row that is about to be put needs no deleting.
            let end = |version: &Version| version.superseded_by.unwrap_or(u64::MAX);
            if after.shown.binary_search_by_key(&end(old), end).is_err() {
                self.table_of(old).delete(&row::key_of_version(old))?;
            }
        }
        for new in after.shown.iter().filter(|new| lacks(before, new)) {
            row::put(self.table_of(new), &row::key_of_version(new), &new.reading, new.pass)?;
        }
        let id @ (time, replicate) = after.id;
        match &after.raw {
            raw if *raw == before.raw => {}
            Some(versions) => row::put_raw(&mut self.raw, &row::key_of(time, replicate), versions)?,
            None => _ = self.raw.delete(&row::key_of(time, replicate))?,
        }
        match &after.restored_by[..] {
            passes if passes == before.restored_by => {}
            [] => _ = self.restored.delete(&row::key_of(time, replicate))?,
            passes => _ = self.restored.put(&row::key_of(time, replicate), &passes)?,
        }
        if let Some(difference) = Difference::between(before.current(), after.current()) {
            match after.current() {
                Some(_) => self.added = extent::union(self.added, Some([time; 2])),
                None => self.withdrawn.push(id),
            }
            self.report.add(difference, self.max_differences);
        }
        Ok(())
    }

    fn table_of(&mut self, version: &Version) -> &mut Changes {
        if version.superseded_by.is_some() { &mut self.history } else { &mut self.current }
    }

    /// Series are listed by their partitions of current readings, so one that has none needs an empty partition.
    pub(super) fn make_partition(&mut self, tx: &Transaction<'_>) -> Result<(), Error> {
        let has_one = tx.series.get(&self.report.name).is_some_and(|state| state.revision.0 > 0);
        if self.current.is_empty() && !has_one {
            self.current.delete(&row::key_of(Span::ALL.from, 0))?;
        }
        Ok(())
    }

    /// Adds the rows to the commit, and gives what changes for a reader.
    pub(super) async fn finish(mut self, tx: &mut Transaction<'_>) -> Result<SeriesReport, Error> {
        tx.relied_on.insert(self.report.name.clone());
        if [&self.current, &self.history, &self.raw, &self.restored]
            .iter()
            .all(|rows| rows.is_empty())
        {
            return Ok(self.report);
        }
        self.make_partition(tx)?;
        let SeriesReport { name: series, counts, touched, .. } = &self.report;
        let (store, number) = (tx.store, tx.number());
        let state = tx.series.entry(series.clone()).or_default();
        if !self.current.is_empty() {
            state.revision = state.revision.next();
        }
        let record = state.record.get_or_insert_default();
        let left = match record.readings > self.withdrawn.len() as u64 {
            true => extent::without(store, series, record.extent, &self.withdrawn).await?,
            false => None,
        };
        record.extent = extent::union(left, self.added);
        record.readings = (record.readings + counts.new).saturating_sub(counts.withdrawn);
        record.has_raw |= !self.raw.is_empty();
        record.digest = None;
        if let Some(touched) = *touched {
            record.changed_by = Some(number);
            let changed =
                SeriesChanged { series: series.clone(), pass: number, counts: *counts, touched };
            let stream = ingest_stream(source_of(series));
            tx.commit.publish(Event::new(stream, &changed)?.with_key(series))?;
        }
        tx.commit.add(self.current).add(self.history).add(self.raw).add(self.restored);
        Ok(self.report)
    }
}
