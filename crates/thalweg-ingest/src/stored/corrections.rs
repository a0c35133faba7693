//! Changing what lies over a source's readings: corrections, and valid ranges.

use std::collections::{BTreeMap, HashMap};

use chrono::DateTime;
use thalweg_wire::{limits, write::Write};

use super::{offline, tracks::Tracks, transaction::Transaction, warnings::some_of, write};
use crate::{
    Cause, Correction, CorrectionRecord, Error, Metadata, Report, SeriesReport, Span, Status,
    error::rejected,
    normalise::{check_series_name, rounded_up},
    parse_correction_id,
};

pub(super) async fn make(
    tx: &mut Transaction<'_>,
    new: &[Correction],
    write: Option<&Write>,
) -> Result<Report, Error> {
    check_count(new.len())?;
    let all = tx.source.corrections as usize + new.len();
    limits::check("the source", all, limits::MAX_CORRECTIONS, "corrections")?;
    let (mut records, mut twins) = (Vec::new(), Vec::new());
    for correction in new {
        correction.check()?;
        check_series_name(&correction.series, &tx.name)?;
        tx.existing(&correction.series)?;
        if let Some(write) = write {
            offline::check_bases(tx, correction, write).await?;
        }
        let correction = aimed(tx, correction.clone()).await?;
        if let Some(id) = standing_twin(tx, &correction) {
            // No warning reaches a replica, which shows the readings as if it were made again.
            if write.is_some() && correction.adjusts() {
                return Err(rejected(format!(
                    "it stands already, as {id}; to apply it twice, give another reason"
                )));
            }
            twins.push(id.to_owned());
            continue;
        }
        tx.source.corrections += 1;
        records.push(CorrectionRecord {
            id: format!("{}:{}", tx.name, tx.source.corrections),
            correction,
            author: tx.author.clone(),
            at: tx.time(),
            made_at: write.and_then(|write| DateTime::from_timestamp_millis(write.made_at_ms)),
            pass: tx.number(),
            confirmed_by: tx.number(),
            dropped_by: None,
            contested: 0,
        });
    }
    let warning =
        || format!("these corrections stand already, and are not made again: {}", some_of(&twins));
    let warnings = Vec::from_iter((!twins.is_empty()).then(warning));
    let label = match &records[..] {
        [] => return Ok(Report { warnings, ..Report::of(&tx.name, None, Vec::new()) }),
        [only] => format!("correction {}: {}", only.id, only.correction.reason),
        [first, .., last] => format!("corrections {} to {}", first.id, last.id),
    };
    let ids = records.iter().map(|record| record.id.clone()).collect();
    let series = put(tx, records).await?;
    let report = tx.record_amendment(Cause::Correction, label, series, Vec::new())?;
    Ok(Report { corrections: ids, warnings, ..report })
}

/// The id of the same correction, reason and all, if making it again would add its offset twice or do nothing.
fn standing_twin<'a>(tx: &'a Transaction<'_>, correction: &Correction) -> Option<&'a str> {
    let mut standing = tx.corrections_of(&correction.series);
    let twin = standing.by_ref().find(|record| record.correction == *correction)?;
    let is_overlaid = standing.any(|later| later.correction.span.overlaps(correction.span));
    (correction.adjusts() || !is_overlaid).then_some(&twin.id)
}

fn check_count(count: usize) -> Result<(), Error> {
    limits::check("the list", count, limits::MAX_CORRECTIONS_AT_ONCE, "corrections")?;
    if count == 0 { Err(rejected("no correction is given")) } else { Ok(()) }
}

async fn aimed(tx: &Transaction<'_>, mut correction: Correction) -> Result<Correction, Error> {
    correction.span = rounded_up(correction.span);
    let Correction { series, span, .. } = &correction;
    let mut tracks = Tracks::new(tx.store, series, *span);
    let mut found = Vec::new();
    while found.len() < 2
        && let Some(track) = tracks.next().await?
    {
        let is_sent = track.raw().last().is_some_and(|last| last.superseded_by.is_none());
        if correction.covers(track.id) && (is_sent || track.current().is_some()) {
            found.push(track.id);
        }
    }
    correction.aimed_at(&found)
}

pub(super) async fn keep(tx: &mut Transaction<'_>, ids: &[String]) -> Result<Report, Error> {
    let mut records = standing(tx, ids)?;
    if records.iter().all(|record| record.contested == 0) {
        return Ok(Report::of(&tx.name, None, Vec::new()));
    }
    records.iter_mut().for_each(|record| record.confirmed_by = tx.number());
    let series = put(tx, records).await?;
    tx.record_amendment(Cause::Correction, format!("kept {}", ids.join(" ")), series, Vec::new())
}

pub(super) async fn drop(tx: &mut Transaction<'_>, ids: &[String]) -> Result<Report, Error> {
    let series = end(tx, standing(tx, ids)?).await?;
    tx.record_amendment(Cause::Correction, format!("dropped {}", ids.join(" ")), series, Vec::new())
}

/// Drops the corrections that a pass made.
pub(super) async fn undo(tx: &mut Transaction<'_>, pass: u64) -> Result<Report, Error> {
    let all = tx.corrections.keys().flat_map(|series| tx.corrections_of(series));
    let made: Vec<_> = all.filter(|record| record.pass == pass).cloned().collect();
    if made.is_empty() {
        return Err(rejected(format!(
            "pass {pass} made no correction that stands; to take back a drop or a valid range, correct or set it again"
        )));
    }
    let series = end(tx, made).await?;
    tx.record_amendment(Cause::Correction, format!("undo of pass {pass}"), series, vec![pass])
}

async fn end(
    tx: &mut Transaction<'_>,
    mut records: Vec<CorrectionRecord>,
) -> Result<Vec<SeriesReport>, Error> {
    records.iter_mut().for_each(|record| record.dropped_by = Some(tx.number()));
    put(tx, records).await
}

/// The records of these corrections, which must stand.
fn standing(tx: &Transaction<'_>, ids: &[String]) -> Result<Vec<CorrectionRecord>, Error> {
    check_count(ids.len())?;
    let by_number: HashMap<_, _> = tx.corrections.values().flatten().collect();
    let find = |id: &String| {
        let (source, number) = parse_correction_id(id)?;
        match by_number.get(&number).filter(|_| source == tx.name) {
            None => Err(rejected(format!(
                "there is no correction {id:?}; `thalweg correction list` lists them"
            ))),
            Some(CorrectionRecord { dropped_by: Some(pass), .. }) => {
                Err(rejected(format!("pass {pass} has dropped correction {id:?}")))
            }
            Some(&record) => Ok(record.clone()),
        }
    };
    ids.iter().map(find).collect()
}

/// Stores new or changed records, and shows their readings accordingly.
async fn put(
    tx: &mut Transaction<'_>,
    records: Vec<CorrectionRecord>,
) -> Result<Vec<SeriesReport>, Error> {
    let mut by_series: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for record in records {
        by_series.entry(record.correction.series.clone()).or_default().push(record);
    }
    let mut reports = Vec::new();
    for (series, records) in by_series {
        let old = tx.overlay(&series);
        let spans = records.iter().map(|record| record.correction.span).collect();
        let numbered = records.into_iter().map(|record| (record.number(), record));
        tx.corrections.entry(series.clone()).or_default().extend(numbered);
        reports.push(write::show_again(tx, &series, old, spans).await?);
    }
    Ok(reports)
}

pub(super) async fn describe(
    tx: &mut Transaction<'_>,
    series: &str,
    metadata: &Metadata,
) -> Result<Report, Error> {
    metadata.check()?;
    tx.existing(series)?;
    let overlay = tx.overlay(series);
    let old = std::mem::replace(&mut tx.record_mut(series).metadata, metadata.clone());
    if old.valid_range() == metadata.valid_range() {
        let status = if old == *metadata { Status::Unchanged } else { Status::Applied };
        return Ok(Report { status, ..Report::of(&tx.name, None, Vec::new()) });
    }
    let report = write::show_again(tx, series, overlay, vec![Span::ALL]).await?;
    tx.record_amendment(
        Cause::Correction,
        format!("valid range of {series}"),
        vec![report],
        Vec::new(),
    )
}
