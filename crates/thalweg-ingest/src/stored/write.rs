//! Turning a decided pass into one commit.

use std::io;

use chrono::DateTime;
use thalweg_log::{Event, engine::Clock};
use thalweg_store::{Changes, Commit, Error, parts};
use thalweg_wire::{
    limits::{MAX_KEPT_REFUSAL_BYTES, MAX_REFUSAL_RECORDS},
    series::ingest_stream,
};

use super::{
    HISTORY_TABLE, READINGS_TABLE,
    records::{self, KeptDigest, SeriesRecord, SeriesState},
    row,
    submit::{Request, Snapshot},
};
use crate::{
    Pass, PassRecord, Report, SeriesChanged, Status, Submission,
    plan::{Edit, Plan},
};

/// The commit, which is empty if there is nothing new to record, and the pass's number if it has
/// one.
pub(super) fn commit(
    request: Request<'_>,
    snapshot: &Snapshot,
    plans: &[Plan<'_>],
    report: &Report,
    objections: Vec<String>,
    clock: &Clock,
) -> Result<(Commit, Option<u64>), Error> {
    let Request { pass, options, .. } = request;
    let mut commit = options.checkpoint.clone().map(Commit::from).unwrap_or_default();
    let mut source = snapshot.source.clone();
    let standing = source.info.refused.take();
    if let Some(standing) = standing.filter(|refusal| refusal.approve == report.approve) {
        // A job that sends the same broken file every minute adds one record, not one a minute.
        return Ok((commit, Some(standing.pass)));
    }

    let refusals = source.passes - source.last_applied();
    let number = match report.status {
        Status::Unchanged => None,
        // A job that sends another broken file every minute must not fill the store either.
        Status::Refused if refusals >= MAX_REFUSAL_RECORDS as u64 => Some(source.passes),
        _ => Some(source.passes + 1),
    };
    if let Some(number) = number {
        source.passes = number;
        source.last_at_ms = source.last_at_ms.max(clock.millis());
        let record = PassRecord {
            pass: number,
            status: report.status,
            at: DateTime::from_timestamp_millis(source.last_at_ms).unwrap_or_default(),
            label: pass.label.clone(),
            cause: pass.cause.clone(),
            author: pass.author.clone(),
            published_at: pass.published_at,
            read_with: pass.read_with.clone(),
            window: pass.window,
            counts: report.counts,
            reasons: objections,
            approve: report.approve.clone(),
        };
        commit.add(one_row(records::PASSES_TABLE, pass, &records::pass_key(number), &record)?);
        match report.status {
            Status::Refused => source.info.refused = Some(record),
            _ => source.info.applied = Some(record),
        }
    }
    let mut kept = Changes::new(records::REFUSED_TABLE, &pass.source)?;
    parts::delete(&mut kept, records::REFUSED_KEY, std::mem::take(&mut source.refused_bytes))?;
    if report.status == Status::Refused {
        let json = json_to_keep(&Submission { pass, options })?.unwrap_or_default();
        parts::put(&mut kept, records::REFUSED_KEY, &json)?;
        source.refused_bytes = json.len();
    } else {
        if let Some(settings) = &pass.settings {
            let new = Some(settings.clone()).filter(|settings| !settings.is_null());
            let old = std::mem::replace(&mut source.info.settings, new);
            // Kept for a revert to the last applied pass. Passes that changed no reading may have
            // replaced the settings since then, and the first to do so has kept the right ones.
            let last = snapshot.source.last_applied();
            if old != source.info.settings && source.settings_kept_for < last {
                source.settings_kept_for = last;
                commit.add(one_row(records::SETTINGS_TABLE, pass, &records::pass_key(last), &old)?);
            }
        }
        for plan in plans {
            add_series(&mut commit, pass, plan, snapshot.of(&plan.payload.name), source.passes)?;
        }
    }
    commit.add(kept);
    if let (Status::Applied, Some(digest)) = (report.status, &pass.content_digest) {
        commit.add(one_row(records::CONTENTS_TABLE, pass, digest, &source.passes)?);
    }

    if !commit.is_empty() || source != snapshot.source {
        let mut own_row = one_row(records::SOURCES_TABLE, pass, records::SOURCE_KEY, &source)?;
        own_row.expect(snapshot.source_revision);
        commit.add(own_row);
        // These catch writes to the readings that did not come through a pass.
        let planned = plans.iter().map(|plan| &plan.payload.name);
        for name in planned.chain(pass.skipped.iter().map(|skipped| &skipped.name)) {
            let mut readings = Changes::new(READINGS_TABLE, name)?;
            readings.expect(snapshot.of(name).revision);
            commit.add(readings);
        }
    }
    Ok((commit, number))
}

/// A refused pass as JSON, unless that is too large. It is measured first, so that gigabytes are never
/// spelt out.
fn json_to_keep(pass: &Submission<'_>) -> Result<Option<String>, thalweg_wire::Error> {
    /// Keeps nothing, and fails once it has been written this many bytes.
    struct Room(usize);

    impl io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    match serde_json::to_writer(Room(MAX_KEPT_REFUSAL_BYTES), pass) {
        Err(error) if error.is_io() => Ok(None),
        _ => Ok(Some(serde_json::to_string(pass)?)),
    }
}

fn one_row(
    table: &str,
    pass: &Pass,
    key: &str,
    value: &impl serde::Serialize,
) -> Result<Changes, Error> {
    let mut changes = Changes::new(table, &pass.source)?;
    changes.put(key, value)?;
    Ok(changes)
}

fn add_series(
    commit: &mut Commit,
    pass: &Pass,
    plan: &Plan<'_>,
    before: SeriesState,
    number: u64,
) -> Result<(), Error> {
    let series = &plan.payload.name;
    if let Some(touched) = plan.touched() {
        add_edits(commit, plan, number)?;
        let changed =
            SeriesChanged { series: series.clone(), pass: number, counts: plan.counts, touched };
        commit.publish(Event::new(ingest_stream(&pass.source), &changed)?.with_key(series))?;
    } else if before.revision.0 == 0 {
        return Ok(());
    }
    let record = record_after(plan, &before);
    if record != before.record {
        commit.add(one_row(records::SERIES_TABLE, pass, series, &record)?);
    }
    Ok(())
}

fn record_after(plan: &Plan<'_>, before: &SeriesState) -> SeriesRecord {
    let is_written = plan.counts.touched() > 0;
    let digest = match plan.payload.digest() {
        _ if !plan.is_clean() => None,
        Some(text) => Some(KeptDigest {
            text: text.clone(),
            readings: plan.payload.readings.len() as u64,
            revision: if is_written { before.revision.next() } else { before.revision },
        }),
        None => before.record.digest.clone().filter(|_| !is_written),
    };
    let readings = (before.record.readings + plan.counts.new).saturating_sub(plan.counts.withdrawn);
    SeriesRecord { readings, digest }
}

fn add_edits(commit: &mut Commit, plan: &Plan<'_>, number: u64) -> Result<(), Error> {
    let mut current = Changes::new(READINGS_TABLE, &plan.payload.name)?;
    let mut history = Changes::new(HISTORY_TABLE, &plan.payload.name)?;
    let mut key = String::new();
    for edit in plan.edits() {
        match edit {
            Edit::Add(new) | Edit::Change(_, new) => {
                row::write_key(&mut key, new.time, new.replicate);
                row::put(&mut current, &key, new, number)?;
            }
            Edit::Withdraw(old) => {
                row::write_key(&mut key, old.reading.time, old.reading.replicate);
                current.delete(&key)?;
            }
        }
        if let Edit::Change(old, _) | Edit::Withdraw(old) = edit {
            row::mark_superseded(&mut key, number);
            row::put(&mut history, &key, &old.reading, old.pass)?;
        }
    }
    commit.add(current).add(history);
    Ok(())
}
