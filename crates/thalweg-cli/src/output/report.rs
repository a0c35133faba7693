//! A pass's report.

use std::io;

use anyhow::Result;
use thalweg::ingest::{Counts, Report, Span, Status};

use super::{Field, Format, Listing, say, say_json, warn};
use crate::Exit;

/// A pass that touches no more readings than this shows each of them.
pub(crate) const FEW_DIFFERENCES: usize = 12;

pub(crate) const COUNTS: [&str; 5] = ["new", "changed", "withdrawn", "unchanged", "retained"];

pub(crate) fn counts(counts: Counts) -> [Field<'static>; 5] {
    [counts.new, counts.changed, counts.withdrawn, counts.unchanged, counts.retained]
        .map(Field::from)
}

/// Whose pass it is. A person's has no window.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    File,
    /// There is no file to give again.
    Poll,
    Person,
}

/// Prints the report of a pass that came from `label`.
pub(crate) fn print(
    report: &Report,
    label: &str,
    kind: Kind,
    json: bool,
    quiet: bool,
) -> Result<Exit> {
    let has_no_news = match report.status {
        Status::Unchanged => true,
        // It may have been unchanged, and cron must not send mail about each of those.
        Status::Accepted => report.warnings.is_empty(),
        _ => false,
    };
    let printed = match report.as_receipt() {
        _ if quiet && has_no_news => Ok(()),
        _ if !json => print_text(report, label, kind).map_err(Into::into),
        Some(receipt) => say_json(&receipt),
        None => say_json(report),
    };
    match printed {
        // The pass has happened, and the exit code must say how, whether or not anyone is reading.
        Err(error) if !super::is_broken_pipe(&error) => Err(error),
        _ if report.status == Status::Refused => Ok(Exit::Refused),
        _ => Ok(Exit::Done),
    }
}

fn print_text(report: &Report, label: &str, kind: Kind) -> io::Result<()> {
    let Report { source, status, .. } = report;
    report.warnings.iter().for_each(|warning| warn(format_args!("{label}: {warning}")));
    match report.pass {
        Some(pass) => say!("{source}: pass {pass} {status} ({label})"),
        None if report.dry_run => say!("{source}: would be {status} ({label})"),
        None => say!("{source}: {status} ({label})"),
    }?;
    match kind {
        Kind::File | Kind::Poll => say!("window: {}\n", window(report.window)),
        Kind::Person if report.series.is_empty() => Ok(()),
        Kind::Person => say!(""),
    }?;
    if !report.series.is_empty() {
        print_series(report)?;
        say!("")?;
    }
    let Counts { new, .. } = report.counts;
    let touched = report.counts.touched();
    let has_differences = report.series.iter().any(|series| !series.differences.is_empty());
    if has_differences && (new + 1..=FEW_DIFFERENCES as u64).contains(&touched) {
        print_differences(report, Format::Table, FEW_DIFFERENCES)?;
        say!("")?;
    }
    report.reasons.iter().try_for_each(|reason| say!("refused: {reason}"))?;
    if let Some(token) = &report.approve {
        say!(
            "No reading was changed. If the source is right, {}\n",
            match report.dry_run {
                false if matches!(kind, Kind::File) => format!("repeat with --approve {token}"),
                false if matches!(kind, Kind::Poll) =>
                    format!("give `thalweg approve` its name and the token {token}"),
                _ => format!("its approval token is {token}"),
            }
        )?;
    }
    Ok(())
}

pub(crate) fn window(window: Option<Span>) -> String {
    match window {
        None => "none, so readings are only added".to_owned(),
        Some(span) if span == Span::ALL => "all time".to_owned(),
        Some(span) => format!("{} up to {}", Field::Time(span.from), Field::Time(span.to)),
    }
}

pub(crate) fn print_series(report: &Report) -> io::Result<()> {
    let mut table = Listing::new(Format::Table, &[&["series"][..], &COUNTS].concat())?;
    let total = (report.series.len() > 1).then_some(("total", report.counts));
    for (name, of) in report.series.iter().map(|series| (&*series.name, series.counts)).chain(total)
    {
        table.row(&[&[name.into()][..], &counts(of)].concat())?;
    }
    table.finish()
}

/// Lists up to `limit` of the report's differences.
pub(crate) fn print_differences(report: &Report, format: Format, limit: usize) -> io::Result<()> {
    let columns =
        ["series", "time", "replicate", "change", "old", "new", "old_qualifier", "new_qualifier"];
    let mut listing = Listing::new(format, &columns)?;
    let all =
        report.series.iter().flat_map(|series| series.differences.iter().map(move |d| (series, d)));
    for (series, difference) in all.take(limit) {
        let (old, new) = difference.sides();
        let reading = difference.reading();
        listing.row(&[
            (&series.name).into(),
            reading.time.into(),
            replicate(reading.replicate),
            difference.word().into(),
            old.map(|old| old.value).into(),
            new.map(|new| new.value).into(),
            old.and_then(|old| old.qualifier.as_deref()).into(),
            new.and_then(|new| new.qualifier.as_deref()).into(),
        ])?;
    }
    listing.finish()
}

/// A reading's replicate, unless it is the usual 0.
pub(crate) fn replicate(replicate: u32) -> Field<'static> {
    Some(u64::from(replicate)).filter(|&replicate| replicate != 0).into()
}
