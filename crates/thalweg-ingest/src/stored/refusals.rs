//! Refused passes, which stand until a person decides on them or accepted passes cover them.

use std::io;

use serde::{Deserialize, Serialize};
use thalweg_store::{Changes, parts};
use thalweg_wire::limits::{MAX_KEPT_REFUSAL_BYTES, MAX_KEPT_REFUSALS_BYTES, MAX_REFUSAL_RECORDS};

use super::{
    records::{self, REFUSED_TABLE, pass_key},
    rereading::times_of,
    submit::Planned,
    transaction::Transaction,
};
use crate::{
    Error, Pass, PassRecord, Pattern, Report, Span, Submission, SubmitOptions, digest::Digest,
    report::listed,
};

/// A refusal that stands. Its record is among the passes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Standing {
    pub(super) pass: u64,
    pub(super) token: String,
    /// The last applied pass when the token was known to fit. It still does until another is applied.
    pub(super) checked_after: u64,
    /// Where its content is kept, and how long that is. With 0, it is not.
    pub(super) key: String,
    pub(super) bytes: usize,
    /// What accepted passes have yet to cover. With `None`, any will do.
    uncovered: Option<Span>,
    /// A series that it would start, which a pass must have to cover it.
    starts: Option<String>,
    content_digest: Option<String>,
    file_digest: Option<String>,
    /// A digest of the names of its series.
    names: String,
    /// The series on which a person has decided.
    pub(super) decided: Vec<Pattern>,
    /// If it would replace other passes, its options for times.
    pub(super) rereads_with: Option<String>,
}

impl Standing {
    pub(super) fn of_format_1(record: &PassRecord, span: Span, bytes: usize) -> Self {
        Self {
            pass: record.pass,
            token: record.approve.clone().unwrap_or_default(),
            // It stood only while it was the last pass.
            checked_after: record.pass,
            key: "pass".to_owned(),
            bytes,
            // An open window claimed more than any file would cover.
            uncovered: Some(span).filter(|span| *span != Span::ALL),
            ..Self::default()
        }
    }

    pub(super) fn is_open(&self, series: &str) -> bool {
        !matches(&self.decided, series)
    }
}

pub(super) fn matches(patterns: &[Pattern], series: &str) -> bool {
    let within_source = series.split_once('/').map_or(series, |(_, rest)| rest);
    // Otherwise `st*` would be for all the series of a source `station`.
    let is_full = |pattern: &Pattern| pattern.as_str().contains('/') && pattern.matches(series);
    patterns.iter().any(|pattern| is_full(pattern) || pattern.matches(within_source))
}

fn names_of(pass: &Pass) -> String {
    let mut names: Vec<_> = pass.series.iter().map(|payload| &payload.name).collect();
    names.extend(pass.skipped.iter().map(|skipped| &skipped.name));
    names.sort_unstable();
    let mut digest = Digest::new("thalweg names 1");
    names.into_iter().for_each(|name| _ = digest.text(name));
    digest.finish(16)
}

/// Records a refusal with its content, and gives its report a number.
pub(super) async fn keep(
    tx: &mut Transaction<'_>,
    planned: &Planned<'_>,
    options: &SubmitOptions,
    report: &mut Report,
) -> Result<(), Error> {
    let Planned { pass, taken_back, .. } = planned;
    let token = report.approve.clone().unwrap_or_default();
    // A job that sends the same broken file every minute adds one record, not one a minute.
    if let Some(same) = tx.source.standing.iter().find(|standing| standing.token == token) {
        report.pass = Some(same.pass);
        return Ok(());
    }
    let is_same = |standing: &Standing| {
        standing.content_digest.is_some() && standing.content_digest == pass.content_digest
    };
    if let Some(same) =
        tx.source.standing.iter().find(|one| is_same(one) && !one.decided.is_empty())
    {
        (report.pass, report.approve) = (Some(same.pass), None);
        report.reasons.push(
            "a person has decided on some of its series; `thalweg approve` shows the rest".into(),
        );
        return Ok(());
    }
    let mut record = tx.new_pass(pass, report);
    // A job that sends another broken file every minute must not fill the store either.
    let is_in_a_flood = tx.source.passes - tx.source.last_applied() >= MAX_REFUSAL_RECORDS as u64;
    if is_in_a_flood {
        record.pass = tx.source.passes;
    }
    let is_full = tx.source.standing.len() >= MAX_REFUSAL_RECORDS;
    let newest = tx.source.standing.last().map(|standing| standing.pass);
    let is_superseded = |standing: &Standing| {
        standing.pass == record.pass
            || is_full && Some(standing.pass) == newest
            || is_same(standing)
    };
    let superseded: Vec<_> = tx.source.standing.extract_if(.., |one| is_superseded(one)).collect();
    superseded.iter().try_for_each(|standing| discard_content(tx, standing))?;

    let replace = taken_back.passes.clone();
    let kept = SubmitOptions { guard: options.guard, replace, ..SubmitOptions::default() };
    let json = json_to_keep(&Submission { pass, options: &kept })?.unwrap_or_default();
    for index in 0..tx.source.standing.len() {
        let held: usize = tx.source.standing.iter().map(|standing| standing.bytes).sum();
        if held + json.len() > MAX_KEPT_REFUSALS_BYTES {
            discard_content(tx, &tx.source.standing[index].clone())?;
            tx.source.standing[index].bytes = 0;
        }
    }
    let mut rows = Changes::new(REFUSED_TABLE, &tx.name)?;
    parts::put(&mut rows, &pass_key(record.pass), &json)?;
    tx.commit.add(rows);

    let starts = planned
        .plans
        .iter()
        .find(|plan| plan.counts.new > 0 && tx.record(&plan.payload.name).is_none());
    tx.source.standing.push(Standing {
        pass: record.pass,
        token,
        checked_after: tx.source.last_applied(),
        key: pass_key(record.pass),
        bytes: json.len(),
        uncovered: report.touched(),
        starts: starts.map(|plan| plan.payload.name.clone()),
        content_digest: pass.content_digest.clone(),
        file_digest: pass.file_digest.clone(),
        names: names_of(pass),
        decided: Vec::new(),
        rereads_with: (!kept.replace.is_empty()).then(|| times_of(&pass.read_with)),
    });
    report.pass = Some(record.pass);
    tx.source.info.refused = Some(record.clone());
    tx.put_pass(record)?;
    list_standing(tx).await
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

fn discard_content(tx: &mut Transaction<'_>, standing: &Standing) -> Result<(), Error> {
    let mut rows = Changes::new(REFUSED_TABLE, &tx.name)?;
    parts::delete(&mut rows, &standing.key, standing.bytes)?;
    tx.commit.add(rows);
    Ok(())
}

/// Brings what is shown of the source into line with its standing refusals.
async fn list_standing(tx: &mut Transaction<'_>) -> Result<(), Error> {
    let info = &mut tx.source.info;
    info.refusals = tx.source.standing.iter().map(|standing| standing.pass).collect();
    match info.refusals.last() {
        None => info.refused = None,
        Some(newest) if info.refused.as_ref().is_some_and(|record| record.pass == *newest) => {}
        Some(newest) => info.refused = records::pass(tx.store, &tx.name, *newest).await?,
    }
    Ok(())
}

pub(super) async fn end(
    tx: &mut Transaction<'_>,
    has_ended: impl Fn(&Standing) -> bool,
) -> Result<(), Error> {
    let ended: Vec<_> = tx.source.standing.extract_if(.., |one| has_ended(one)).collect();
    ended.iter().try_for_each(|standing| discard_content(tx, standing))?;
    list_standing(tx).await
}

/// Ends the refusals that an accepted pass covers: it is of the same file, or the source has spoken anew for
/// all the period that they would have changed. `token` is the one that let it through. Gives a warning if that
/// ends refusals of other files.
pub(super) async fn cover(
    tx: &mut Transaction<'_>,
    planned: &Planned<'_>,
    token: Option<&str>,
) -> Result<Option<String>, Error> {
    if tx.source.standing.is_empty() {
        return Ok(None);
    }
    let pass = planned.pass;
    let names = names_of(pass);
    let windows = pass.series.iter().map(|payload| payload.window.as_ref().map(Span::from));
    let shared =
        windows.reduce(|a, b| a.zip(b).map(|(a, b)| Span::new(a.from.max(b.from), a.to.min(b.to))));
    for standing in &mut tx.source.standing {
        // A pass of some series speaks only for those, and one that cannot withdraw for no period at all.
        let window = pass.window.or(shared.flatten().filter(|_| standing.names == names));
        let window =
            window.filter(|_| planned.guard.withdraws() && standing.rereads_with.is_none());
        if let Some((left, window)) = standing.uncovered.as_mut().zip(window) {
            if window.contains(left.from) {
                left.from = window.to;
            } else if window.from < left.to && left.to <= window.to {
                left.to = window.from;
            }
        }
    }
    let is_same = |standing: &Standing| {
        Some(&*standing.token) == token
            || standing.content_digest.is_some() && standing.content_digest == pass.content_digest
            || standing.file_digest.is_some() && standing.file_digest == pass.file_digest
    };
    end(tx, is_same).await?;
    let has = |name: &String| {
        planned.plans.iter().any(|plan| plan.payload.name == *name) || tx.record(name).is_some()
    };
    let is_covered = |standing: &&Standing| {
        standing.uncovered.is_none_or(|left| left.from >= left.to)
            && standing.starts.as_ref().is_none_or(has)
    };
    let covered: Vec<_> =
        tx.source.standing.iter().filter(is_covered).map(|standing| standing.pass).collect();
    end(tx, |standing| covered.contains(&standing.pass)).await?;
    Ok((!covered.is_empty())
        .then(|| format!("it covers refused pass {}, which no longer stands", listed(covered))))
}
