//! Dating passes, naming them, and pruning what lies before them.

use std::collections::BTreeSet;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use thalweg_store::Store;
use thalweg_wire::{check_name, limits};

use super::{
    records::{self, SourceRecord},
    tracks::Tracks,
    transaction::Transaction,
    undo::applied,
    write::Writer,
};
use crate::{
    Cause, Error, Pass, Pruned, Report, SeriesReport, Span, Status, SubmitOptions, Version,
    digest::Digest, error::rejected, track::Track, versions::is_pass_name,
};

/// A date alone may be that of a zone far ahead.
const LEEWAY: TimeDelta = TimeDelta::days(1);

/// The key under which a dated pass is known, if it comes again.
fn key_of(pass: &Pass) -> Option<String> {
    let mut digest = Digest::new("thalweg version 1");
    digest.time(pass.published_at?).text(pass.content_digest.as_ref()?);
    Some(digest.finish(32))
}

/// Whether a pass is an old version that the source has had under that date, as when an archive is loaded again.
/// Any other date before the source's last is an error. A person's later pass is no bar, since the source cannot
/// know of it.
pub(super) async fn is_loaded(
    tx: &Transaction<'_>,
    pass: &Pass,
    options: &SubmitOptions,
) -> Result<bool, Error> {
    let Some(at) = pass.published_at.map(|at| at.trunc_subsecs(3)) else { return Ok(false) };
    let now = DateTime::from_timestamp_millis(tx.clock.millis()).unwrap_or_default();
    if !(Span::ALL.from..now + LEEWAY).contains(&at) {
        return Err(rejected(format!("it is dated {at:?}, which is not in the past")));
    }
    let last_sent = tx.source.last_sent.unwrap_or(tx.source.last_applied());
    let record = records::pass(tx.store, &tx.name, last_sent).await?;
    // Whether a blind sender's pass was applied, or is one that is stored, would confirm a guess at the content.
    let applied =
        record.map(|record| record.published_at.unwrap_or(record.at)).filter(|_| !options.is_blind);
    let last = applied.max(tx.source.last_dated).map(|last| last.trunc_subsecs(3));
    let Some(last) = last.filter(|last| at < *last) else { return Ok(false) };
    if let Some(key) = key_of(pass).filter(|_| options.replace.is_empty() && !options.is_blind)
        && let Some(number) = records::pass_with_content(tx.store, &tx.name, &key).await?
        && tx.undone().counts(number)
    {
        return Ok(true);
    }
    Err(Error::DatedTooEarly { of: tx.name.clone(), at, last })
}

/// Notes an accepted pass's date. One that changes nothing leaves no record, and is a version all the same.
pub(super) async fn note_date(
    tx: &mut Transaction<'_>,
    pass: &Pass,
    report: &Report,
) -> Result<(), Error> {
    if pass.cause != Cause::Source || tx.is_new() && report.status != Status::Applied {
        return Ok(());
    }
    tx.source.last_dated = tx.source.last_dated.max(pass.published_at);
    let Some(key) = key_of(pass) else { return Ok(()) };
    if report.status == Status::Applied {
        tx.put(records::CONTENTS_TABLE, &key, &tx.number())?;
    } else if records::pass_with_content(tx.store, &tx.name, &key).await?.is_none() {
        // No pass is numbered 0, so nothing takes this one back.
        tx.put(records::CONTENTS_TABLE, &key, &0)?;
    }
    Ok(())
}

/// Refuses to read a source as of a pass whose state is pruned.
pub(super) async fn check_kept(
    store: &dyn Store,
    source: &SourceRecord,
    mut pass: u64,
) -> Result<(), Error> {
    let name = &source.info.name;
    let Some(Pruned { before, except }) = &source.info.pruned else { return Ok(()) };
    while 0 < pass && pass < *before && !except.contains(&pass) {
        if records::pass(store, name, pass).await?.is_none_or(|one| one.status == Status::Applied) {
            return Err(Error::Pruned { of: name.clone(), before: *before });
        }
        // A refused pass left the state of the one before.
        pass -= 1;
    }
    Ok(())
}

pub(super) async fn name(
    tx: &mut Transaction<'_>,
    name: &str,
    pass: Option<u64>,
) -> Result<Report, Error> {
    check_name("name of a pass", name)?;
    let before = tx.source.info.names.get(name).copied();
    match (pass, before) {
        _ if !is_pass_name(name) => {
            return Err(rejected("the name of a pass must begin with a letter, and hold no comma"));
        }
        (None, None) => return Err(rejected(format!("no pass is named {name:?}"))),
        (Some(pass), Some(other)) if pass != other => {
            return Err(rejected(format!(
                "pass {other} is named {name:?}; remove that name first"
            )));
        }
        (None, Some(_)) => _ = tx.source.info.names.remove(name),
        (Some(pass), _) => {
            applied(tx, pass).await?;
            check_kept(tx.store, &tx.source, pass).await?;
            tx.source.info.names.insert(name.to_owned(), pass);
            limits::check("the source", tx.source.info.names.len(), limits::MAX_LISTED, "names")?;
        }
    }
    let status = if pass == before { Status::Unchanged } else { Status::Applied };
    Ok(Report { status, pass, ..Report::of(&tx.name, None, Vec::new()) })
}

/// Its report counts the versions that go as withdrawn, and those that stay as retained.
pub(super) async fn prune(tx: &mut Transaction<'_>, time: DateTime<Utc>) -> Result<Report, Error> {
    let horizon =
        records::passes_before(tx.store, &tx.name, tx.source.last_applied(), time).await?;
    let horizon =
        tx.source.info.pruned.iter().fold(horizon, |pass, pruned| pass.max(pruned.before));
    let named: BTreeSet<_> = tx.source.info.names.values().copied().collect();
    let stays = |version: &Version| {
        version
            .superseded_by
            .is_none_or(|by| by > horizon || named.range(version.pass..by).next().is_some())
    };

    let mut reports = Vec::new();
    for series in tx.series_names() {
        let mut report = SeriesReport::new(&series);
        let mut overlay = tx.overlay(&series);
        let mut writer = Writer::new(tx, &series)?;
        let mut tracks = Tracks::new(tx.store, &series, Span::ALL);
        while let Some(before) = tracks.next().await? {
            let mut after = before.clone();
            overlay.advance(before.id.0);
            // Whether a correction is contested rests on what the source said when it was made.
            if overlay.over(before.id).next().is_none() {
                after.shown.retain(stays);
                after.raw.iter_mut().for_each(|raw| raw.retain(stays));
                after.restored_by.retain(|&pass| pass > horizon);
                after.raw.take_if(|raw| *raw == after.shown);
                writer.replace(&before, &after)?;
            }
            let size =
                |track: &Track| (track.shown.len() + track.raw.as_ref().map_or(0, Vec::len)) as u64;
            report.counts.withdrawn += size(&before) - size(&after);
            report.counts.retained += size(&after);
        }
        writer.finish(tx).await?;
        reports.push(report);
    }

    let report = Report::of(&tx.name, None, reports);
    if report.status == Status::Applied {
        let except = named.range(..horizon).copied().collect();
        tx.source.info.pruned = Some(Pruned { before: horizon, except });
        // An undoing that reaches into what is pruned cannot be worked out again, and so is settled too.
        let mut settled = tx.source.settled.max(horizon);
        while let Some(later) =
            tx.undoings.iter().rfind(|one| one.pass > settled && one.reaches(settled))
        {
            settled = later.pass;
        }
        tx.source.settled = settled;
    }
    Ok(report)
}
