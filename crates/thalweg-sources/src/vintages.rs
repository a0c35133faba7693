//! A table with a column for each date on which a series was published, as ALFRED gives it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use thalweg_ingest::{Error, Pass, Payload, Report, Status, SubmitOptions, Target, submit_changed};

use crate::dating::dates_in;

/// The name and the date in a column's name such as `GDP_20250428`.
fn vintage_of(payload: &Payload) -> Option<(&str, DateTime<Utc>)> {
    let (name, digits) = payload
        .name
        .rsplit_once('_')
        .filter(|(name, digits)| digits.len() == 8 && !name.ends_with('/'))?;
    let date = dates_in(digits).pop()?;
    // A column that is named after the day on which its sensor went in has nothing before that day.
    payload.readings.first().is_none_or(|first| first.time < date).then_some((name, date))
}

/// Whether a file's pass is of such a table. `is_known` says whether the source has a series, since one that
/// has had such columns as series keeps them.
pub(crate) fn are_in(pass: &Pass, is_known: impl Fn(&str) -> bool) -> bool {
    let is_vintage = |payload: &Payload| vintage_of(payload).is_some() && !is_known(&payload.name);
    !pass.series.is_empty() && pass.series.iter().all(is_vintage)
}

/// A pass for each date, the oldest first. Each speaks only for the series that have a vintage of that date.
fn split(mut pass: Pass) -> Vec<Pass> {
    let series = std::mem::take(&mut pass.series);
    pass.window = None;
    pass.file_digest = None;
    let mut by_date = BTreeMap::new();
    for mut payload in series {
        let Some((name, date)) = vintage_of(&payload) else { continue };
        payload.name.truncate(name.len());
        let version = by_date.entry(date).or_insert_with(|| {
            let mut version = pass.clone();
            version.published_at = Some(date);
            version
        });
        version.series.push(payload);
    }
    by_date.into_values().collect()
}

/// Submits the vintages of `table` that are not older than what the source has, and always the last. There is a
/// report for each, and the last tells of what its reader would otherwise miss.
pub(crate) async fn submit(
    target: &(impl Target + ?Sized),
    table: Pass,
    mut options: SubmitOptions,
    is_new_source: bool,
) -> Result<Vec<Report>, Error> {
    let mut earlier = split(table);
    let mut last = earlier.pop().expect("such a table has a column");
    let unseen = format!("this is only the last of its {} vintages", earlier.len() + 1);
    // A preview is of the last vintage on the store as it stands, so it is checked before any other changes that.
    if let Some(previewed) = options.previewed.take() {
        let mut dry = options.clone();
        dry.dry_run = true;
        let report = submit_changed(target, &mut last, &dry, &[]).await?;
        if report.preview != Some(previewed) {
            return Ok(vec![report]);
        }
    }

    // The bookmark and the key stand for the whole file, and so go with its last pass.
    let of_the_file = (options.checkpoint.take(), options.idempotency_key.take());
    let (mut reports, mut warnings, mut too_early) = (Vec::new(), Vec::new(), 0);
    for mut pass in earlier {
        let report = match submit_one(target, &mut pass, &options, is_new_source).await {
            Err(Error::DatedTooEarly { .. }) => {
                too_early += 1;
                continue;
            }
            outcome => outcome?,
        };
        match report.status {
            _ if report.dry_run => {}
            Status::Refused => warnings.extend(pass.published_at.map(|date| {
                format!("its vintage of {} is refused, and left out", date.date_naive())
            })),
            // A pass can be taken back only once.
            Status::Applied => options.replace.clear(),
            _ => {}
        }
        reports.push(report);
    }
    if too_early > 0 {
        warnings.push(format!(
            "{too_early} of its vintages are older than the source's last, and are left out"
        ));
    }
    if options.dry_run && !reports.is_empty() {
        warnings.push(unseen);
    }
    (options.checkpoint, options.idempotency_key) = of_the_file;
    let mut report = submit_one(target, &mut last, &options, is_new_source).await?;
    report.warnings.extend(warnings);
    reports.push(report);
    Ok(reports)
}

async fn submit_one(
    target: &(impl Target + ?Sized),
    pass: &mut Pass,
    options: &SubmitOptions,
    is_new_source: bool,
) -> Result<Report, Error> {
    let report = submit_changed(target, pass, options, &[]).await?;
    // All that it would overturn is of this very table, as when an index gets a new base.
    match report.approve.clone().filter(|_| is_new_source && !report.dry_run) {
        Some(token) => Ok(target.approve(&pass.source, &token).await.unwrap_or(report)),
        None => Ok(report),
    }
}
