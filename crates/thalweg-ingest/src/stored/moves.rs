//! Renaming, joining and deleting. Rows move with all their history, so the past reads under the new name.

use thalweg_store::{Changes, Scan};

use super::{
    CHECKPOINTS_TABLE,
    records::{self, SeriesRecord, SourceRecord},
    tracks::Tracks,
    transaction::Transaction,
    write::Writer,
};
use crate::{
    Cause, CorrectionRecord, Error, Report, SeriesReport, Span, Status, check_source,
    error::rejected,
    normalise::check_series_name,
    track::{Track, standing_after},
};

/// The tables by source whose rows hold none of its names.
const PLAIN_TABLES: [&str; 6] = [
    records::PASSES_TABLE,
    records::UNDOINGS_TABLE,
    records::SETTINGS_TABLE,
    records::CONTENTS_TABLE,
    records::REFUSED_TABLE,
    CHECKPOINTS_TABLE,
];

pub(super) async fn rename_series(
    tx: &mut Transaction<'_>,
    from: &str,
    to: &str,
) -> Result<Report, Error> {
    let old = tx.existing(from)?.clone();
    check_series_name(to, &tx.name)?;
    match tx.record(to).map(|record| record.moved_to.as_deref()) {
        Some(None) => {
            return Err(rejected(format!(
                "there is a series {to:?}; `thalweg series join` makes one of two"
            )));
        }
        Some(Some(owner)) if owner != from => {
            return Err(rejected(format!(
                "passes that name {to:?} go to {owner:?}; choose another name"
            )));
        }
        _ => {}
    }
    let SeriesRecord { metadata, stated_unit, .. } = old;
    *tx.record_mut(to) = SeriesRecord { metadata, stated_unit, ..SeriesRecord::default() };
    let series = move_series(tx, from, to).await?;
    tx.record_amendment(Cause::Rename, format!("{from} renamed to {to}"), series, Vec::new())
}

pub(super) async fn join_series(
    tx: &mut Transaction<'_>,
    from: &str,
    to: &str,
) -> Result<Report, Error> {
    let metadata = tx.existing(from)?.metadata.clone();
    let units = metadata.unit.clone().zip(tx.existing(to)?.metadata.unit.clone());
    if from == to {
        return Err(rejected("a series cannot be joined to itself"));
    }
    if let Some((own, theirs)) = units.filter(|(own, theirs)| own != theirs) {
        return Err(rejected(format!(
            "{from} is in {own} and {to} in {theirs}; if those are the same, say so with `thalweg series set`"
        )));
    }
    // A calibration of one instrument must not spread to another's readings.
    for (own, other) in [(from, to), (to, from)] {
        let corrections: Vec<_> = tx.corrections_of(own).collect();
        for CorrectionRecord { id, correction, .. } in corrections {
            if Tracks::new(tx.store, other, correction.span).next().await?.is_some() {
                return Err(rejected(format!(
                    "correction {id} would reach readings of {other}; drop it first"
                )));
            }
        }
    }
    tx.record_mut(to).metadata.fill_from(metadata);
    let series = move_series(tx, from, to).await?;
    let is_settled = tx.source.settled == tx.number();
    let mut report =
        tx.record_amendment(Cause::Rename, format!("{from} joined to {to}"), series, Vec::new())?;
    if is_settled {
        let warning = "the two have overlapped, so no earlier pass can be undone or replaced any more; a revert still works";
        report.warnings.push(warning.to_owned());
    }
    Ok(report)
}

/// Moves a series' rows and corrections to another of its source, and leaves its name as an alias of that.
async fn move_series(
    tx: &mut Transaction<'_>,
    from: &str,
    to: &str,
) -> Result<Vec<SeriesReport>, Error> {
    tx.check_cause(&Cause::Rename)?;
    // The decision goes by the series' names.
    if let Some(standing) = tx.source.standing.iter().find(|standing| !standing.decided.is_empty())
    {
        return Err(rejected(format!(
            "refused pass {} is decided in part; approve or reject the rest first",
            standing.pass
        )));
    }
    let mut corrections = tx.corrections.remove(from).unwrap_or_default();
    corrections.values_mut().for_each(|record| to.clone_into(&mut record.correction.series));
    tx.corrections.entry(to.to_owned()).or_default().extend(corrections);
    let reports = vec![copy_rows(tx, from, to).await?, delete_rows(tx, from).await?];

    let mut aliases = std::mem::take(&mut tx.record_mut(from).aliases);
    aliases.retain(|alias| alias != to);
    aliases.push(from.to_owned());
    for alias in &aliases {
        *tx.record_mut(alias) =
            SeriesRecord { moved_to: Some(to.to_owned()), ..SeriesRecord::default() };
    }
    tx.record_mut(to).aliases.extend(aliases);
    tx.source.has_aliases = true;
    Ok(reports)
}

/// Adds the tracks of `from`, which may be of another source, to those of `to`.
async fn copy_rows(tx: &mut Transaction<'_>, from: &str, to: &str) -> Result<SeriesReport, Error> {
    let mut overlay = tx.overlay(to);
    let mut writer = Writer::new(tx, to)?;
    let mut theirs = Tracks::new(tx.store, from, Span::ALL);
    let mut own = Tracks::new(tx.store, to, Span::ALL);
    while let Some(track) = theirs.next().await? {
        let (time, _) = track.id;
        let before = own.take(track.id).await?;
        let said = [&before, &track].map(|track| standing_after(track.raw(), u64::MAX));
        if matches!(said, [Some(own), Some(theirs)] if own != theirs) {
            return Err(rejected(format!(
                "{from} and {to} differ at {time:?}; undo the pass that brought one of the two, and \
                 ingest its file again with --from or --to, so that they do not overlap"
            )));
        }
        let merged = before.merged(&track);
        if !merged.keeps_passes_of([&before, &track]) {
            // Which pass said what is lost, so an undo that went by that would take out the wrong readings.
            tx.source.settled = tx.number();
        }
        overlay.advance(time);
        writer.replace(&before, &merged.after(tx.number(), None, &overlay))?;
    }
    // All its rows may have been withdrawn and pruned.
    writer.make_partition(tx)?;
    writer.finish(tx).await
}

async fn delete_rows(tx: &mut Transaction<'_>, series: &str) -> Result<SeriesReport, Error> {
    let mut writer = Writer::new(tx, series)?;
    let mut tracks = Tracks::new(tx.store, series, Span::ALL);
    while let Some(track) = tracks.next().await? {
        writer.replace(&track, &Track::empty(track.id))?;
    }
    writer.finish(tx).await
}

pub(super) async fn rename_source(tx: &mut Transaction<'_>, to: &str) -> Result<Report, Error> {
    check_source(to)?;
    let mut new = Transaction::begin(tx.store, tx.clock, to, 0).await?;
    if !new.is_new() && new.source.moved_to.is_none() {
        return Err(rejected(format!("there is a source named {to:?}")));
    }
    if tx.source.info.derivation.is_some() {
        return Err(rejected("a derived source keeps its name; derive another under the new one"));
    }
    if let Some(pass) = tx.source.info.refusals.first() {
        return Err(rejected(format!("pass {pass} is refused; approve or reject it first")));
    }
    let prefix = tx.name.len();
    let renamed = |series: &String| format!("{to}{}", &series[prefix..]);
    new.take_over(tx.source.clone());
    new.author.clone_from(&tx.author);
    for (series, corrections) in &tx.corrections {
        let mut corrections = corrections.clone();
        for (number, record) in &mut corrections {
            (record.id, record.correction.series) = (format!("{to}:{number}"), renamed(series));
        }
        new.corrections.insert(renamed(series), corrections);
    }
    let mut reports = Vec::new();
    for series in tx.series_names() {
        let name = renamed(&series);
        check_series_name(&name, to)?;
        let SeriesRecord { metadata, stated_unit, aliases, .. } = tx.existing(&series)?.clone();
        let aliases: Vec<_> = aliases.iter().map(renamed).collect();
        for alias in &aliases {
            new.record_mut(alias).moved_to = Some(name.clone());
        }
        *new.record_mut(&name) =
            SeriesRecord { metadata, stated_unit, aliases, ..SeriesRecord::default() };
        reports.push(copy_rows(&mut new, &series, &name).await?);
    }
    for table in PLAIN_TABLES {
        let mut rows = Changes::new(table, to)?;
        for (key, json) in tx.store.scan(Scan::new(table, &tx.name).whole()).await?.rows.iter() {
            rows.put_json(key, json)?;
        }
        new.commit.add(rows);
    }
    let label = format!("renamed from {}", tx.name);
    let report = new.record_amendment(Cause::Rename, label, reports, Vec::new())?;

    tx.commit = new.finish().await?;
    empty(tx).await?;
    tx.source.moved_to = Some(to.to_owned());
    Ok(report)
}

pub(super) async fn delete_source(tx: &mut Transaction<'_>) -> Result<Report, Error> {
    if tx.is_new() {
        return Err(Error::UnknownSource { of: tx.name.clone() });
    }
    let series = empty(tx).await?;
    tx.is_deleted = true;
    Ok(Report { status: Status::Applied, ..Report::of(&tx.name, None, series) })
}

/// Deletes all that a source has but its own row, and the answers to requests that may yet be repeated.
async fn empty(tx: &mut Transaction<'_>) -> Result<Vec<SeriesReport>, Error> {
    let mut reports = Vec::new();
    for series in tx.series_names() {
        reports.push(delete_rows(tx, &series).await?);
    }
    tx.series.values_mut().for_each(|state| state.record = None);
    tx.corrections.clear();
    for table in PLAIN_TABLES.into_iter().chain([records::CORRECTIONS_TABLE]) {
        let mut rows = Changes::new(table, &tx.name)?;
        for (key, _) in tx.store.scan(Scan::new(table, &tx.name).whole()).await?.rows.iter() {
            rows.delete(key)?;
        }
        tx.commit.add(rows);
    }
    tx.source = SourceRecord::new(&tx.name);
    Ok(reports)
}
