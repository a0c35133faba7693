//! A file that the source has had before: one that was undone, or one whose times are now read another way.

use std::collections::BTreeMap;

use super::{records, submit::Planned, transaction::Transaction};
use crate::{
    Cause, Counts, Error, Pass, PassRecord, Report, Setting, Status, SubmitOptions, report::listed,
};

/// Those of a pass's [options](Pass::read_with) that decide the instants of its rows, as one text.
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
                 the source's other files replace theirs",
                listed(passes.iter().copied()),
            )),
        }
    }
}

async fn pass_of_file(tx: &Transaction<'_>, pass: &Pass) -> Result<Option<PassRecord>, Error> {
    let Some(digest) = &pass.file_digest else { return Ok(None) };
    match records::pass_with_content(tx.store, &tx.name, digest).await? {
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
    let Some(earlier) = pass_of_file(tx, pass).await? else { return Ok(None) };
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
    let counts: Counts = planned.plans.iter().map(|plan| plan.counts).sum();
    if pass.file_digest.is_none() || counts.touched() == 0 || !options.replace.is_empty() {
        return Ok(Reread::No);
    }
    let undone = tx.undone();
    let times = times_of(&pass.read_with);
    // A pass with no digest of its file is from before options were recorded.
    let is_otherwise = |record: &PassRecord| {
        (record.status, &record.cause) == (Status::Applied, &Cause::Source)
            && record.file_digest.is_some()
            && undone.counts(record.pass)
            && times_of(&record.read_with) != times
    };
    let same_file = pass_of_file(tx, pass).await?.filter(is_otherwise);
    let last =
        records::pass(tx.store, &tx.name, tx.source.last_sent.unwrap_or(tx.source.last_applied()));
    // A file that has grown has other bytes, and shows by contradicting what it said under the same name.
    let contradicts = counts.changed + counts.withdrawn > 0;
    if same_file.is_none() && !(contradicts && last.await?.as_ref().is_some_and(is_otherwise)) {
        return Ok(Reread::No);
    }

    let window = same_file.as_ref().map_or(pass.window, |record| record.window);
    let is_earlier_version = |record: &PassRecord| {
        record.label == pass.label && record.window.zip(window).is_some_and(|(a, b)| a.overlaps(b))
    };
    let mut misread: Vec<PassRecord> =
        records::all(tx.store, records::PASSES_TABLE, &tx.name).await?;
    misread.retain(|record| {
        is_otherwise(record)
            && (record.file_digest == pass.file_digest || is_earlier_version(record))
    });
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
