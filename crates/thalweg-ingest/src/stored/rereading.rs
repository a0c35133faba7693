//! A file that the source has had before: one that was undone, or one whose times are now read another way.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::{records, submit::Planned, transaction::Transaction};
use crate::{
    Cause, Counts, Error, Pass, PassRecord, Report, Setting, Span, Status, SubmitOptions,
    digest::Digest, report::listed,
};

/// The most by which the clocks of two zones differ.
const ZONES_APART: TimeDelta = TimeDelta::hours(26);

/// Those of a pass's [options](Pass::read_with) that decide the instants of its rows, as one text.
#[doc(hidden)]
pub fn times_of(read_with: &BTreeMap<String, Setting>) -> String {
    let option = |name: &str| match read_with.get(name)? {
        Setting::Text(text) => Some(format!("--{} {text}", name.replace('_', "-"))),
        _ => None,
    };
    let given: Vec<_> = ["time", "time_format", "zone"].into_iter().filter_map(option).collect();
    if given.is_empty() { "no option for times".to_owned() } else { given.join(" ") }
}

/// Whether a pass reads the file of earlier ones at other instants, and so would leave their readings behind.
pub(super) enum Reread {
    No,
    /// A person sent it, and is to say whether it replaces these, which were read with those options.
    Unsaid(Vec<u64>, String),
    /// It is watched, and would replace these. Its refusal shows a person what the new options do.
    Preview(Vec<u64>),
    /// The same, once a person has approved of those options.
    Approved(Vec<u64>),
}

impl Reread {
    pub(super) fn objection(&self) -> Option<String> {
        match self {
            Self::No | Self::Approved(_) => None,
            Self::Unsaid(passes, times) => Some(format!(
                "pass {0} read this file with {times}, and its readings would stay at their old times; \
                 if that was wrong, repeat with --replace {0}",
                listed(passes.iter().copied()),
            )),
            Self::Preview(passes) => Some(format!(
                "the options for times have changed, so it would replace pass {}; once this is approved, \
                 the source's other files replace theirs. If they are wrong, change them back",
                listed(passes.iter().copied()),
            )),
        }
    }
}

/// The keys under which a file's last pass is found: by its bytes, and by its name.
pub(super) fn keys_of(pass: &Pass) -> [Option<String>; 2] {
    let by_name = pass.file_digest.as_ref().and(pass.label.as_ref()).map(|label| {
        let mut digest = Digest::new("thalweg label 1");
        digest.text(label);
        digest.finish(32)
    });
    [pass.file_digest.clone(), by_name]
}

async fn last_with(tx: &Transaction<'_>, key: Option<&str>) -> Result<Option<PassRecord>, Error> {
    let Some(key) = key else { return Ok(None) };
    match records::pass_with_content(tx.store, &tx.name, key).await? {
        Some(number) => records::pass(tx.store, &tx.name, number).await,
        None => Ok(None),
    }
}

/// The report of a watched file whose pass was taken back. Only a person applies that again.
pub(super) async fn if_undone(
    tx: &Transaction<'_>,
    pass: &Pass,
    options: &SubmitOptions,
) -> Result<Option<Report>, Error> {
    if options.checkpoint.is_none() || !tx.source.has_undoings {
        return Ok(None);
    }
    let Some(earlier) = last_with(tx, pass.file_digest.as_deref()).await? else { return Ok(None) };
    let by = tx.undone().by(earlier.pass);
    let is_replacement = |by| tx.undoings.iter().any(|one| one.pass == by && one.has_content);
    Ok(by.filter(|&by| !is_replacement(by)).map(|by| {
        let mut report = Report::new(Status::Unchanged, &tx.name, None, Counts::default());
        report.warnings.push(format!(
            "it is left out, since pass {by} took back its pass {}; `thalweg ingest` applies it again",
            earlier.pass
        ));
        report
    }))
}

pub(super) async fn detect(
    tx: &Transaction<'_>,
    planned: &Planned<'_>,
    options: &SubmitOptions,
) -> Result<Reread, Error> {
    let pass = planned.pass;
    let misread = misread(tx, planned, &options.replace).await?;
    let times = times_of(&pass.read_with);
    let Some(latest) = misread.last() else { return Ok(Reread::No) };
    let passes = misread.iter().map(|record| record.pass).collect();
    if options.checkpoint.is_none() {
        return Ok(Reread::Unsaid(passes, times_of(&latest.read_with)));
    }
    if !pass.skipped.is_empty() {
        let series = pass.skipped.iter().map(|skipped| skipped.name.clone()).collect();
        return Err(Error::StaleDigests { series });
    }
    if tx.source.reread_with.as_ref() == Some(&times) {
        return Ok(Reread::Approved(passes));
    }
    match tx.source.standing.iter().find(|standing| standing.rereads_with.as_ref() == Some(&times))
    {
        Some(preview) => Err(Error::AwaitingApproval { of: tx.name.clone(), pass: preview.pass }),
        None => Ok(Reread::Preview(passes)),
    }
}

/// The passes that read this file, or an earlier state of it, with other options for times. Those that are
/// being `replaced` are left out.
async fn misread(
    tx: &Transaction<'_>,
    planned: &Planned<'_>,
    replaced: &[u64],
) -> Result<Vec<PassRecord>, Error> {
    let pass = planned.pass;
    let counts = planned.plans.iter().map(|plan| plan.counts);
    let counts: Counts = counts.chain(planned.skipped.iter().map(|series| series.counts)).sum();
    if counts.touched() == 0 {
        return Ok(Vec::new());
    }
    let undone = tx.undone();
    let times = times_of(&pass.read_with);
    // A pass with no digest of its file is from before options were recorded.
    let is_otherwise = |record: &PassRecord| {
        (record.status, &record.cause) == (Status::Applied, &Cause::Source)
            && record.file_digest.is_some()
            && undone.counts(record.pass)
            && !replaced.contains(&record.pass)
            && times_of(&record.read_with) != times
    };
    // If it says again most of what it said before, the new options have moved nothing.
    let is_borne_out = |record: &PassRecord| {
        let Counts { new, changed, unchanged, .. } = record.counts;
        counts.changed + counts.withdrawn == 0 && counts.unchanged * 2 > new + changed + unchanged
    };
    let [by_bytes, by_name] = keys_of(pass);
    let same_bytes = last_with(tx, by_bytes.as_deref()).await?.filter(is_otherwise);
    let same_name = last_with(tx, by_name.as_deref()).await?.filter(is_otherwise);
    if same_bytes.is_none() && same_name.is_none_or(|record| is_borne_out(&record)) {
        return Ok(Vec::new());
    }

    // Where the file's rows were put before. A pass that wrote elsewhere had rows that the file no longer has.
    let zone_aside =
        |pass: &BTreeMap<_, _>| ["time", "time_format"].map(|name| pass.get(name).cloned());
    let reach = |record: &PassRecord| match &same_bytes {
        Some(same) => same.window,
        None if zone_aside(&record.read_with) != zone_aside(&pass.read_with) => None,
        None => pass.window.map(|Span { from, to }| {
            Span::new(from.max(Span::ALL.from) - ZONES_APART, to.min(Span::ALL.to) + ZONES_APART)
        }),
    };
    let is_earlier_state = |record: &PassRecord| {
        let is_within = |(reach, touched): (Span, Span)| reach.union(touched) == reach;
        record.label == pass.label && reach(record).zip(record.touched).is_none_or(is_within)
    };
    let mut all: Vec<PassRecord> = records::all(tx.store, records::PASSES_TABLE, &tx.name).await?;
    all.retain(|one| {
        is_otherwise(one) && (one.file_digest == pass.file_digest || is_earlier_state(one))
    });
    Ok(all)
}
