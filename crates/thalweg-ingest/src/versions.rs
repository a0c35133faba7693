//! Naming a state of a source, and comparing two.

use std::{fmt, str::FromStr};

use futures::TryStreamExt;

use crate::{
    Counts, Difference, Error, PassRecord, Pattern, Report, SeriesReport, Target, View,
    error::rejected, read_together, report::keep_gravest, side_by_side, snapshot, source_pattern,
};

/// A pass as a person gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PassId {
    /// By its number.
    Number(u64),
    /// By a [name](crate::Operation::NamePass).
    Name(String),
}

/// Whether a text can name a pass. It then reads as no number and no date.
pub(crate) fn is_pass_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && !text.contains(',')
}

impl FromStr for PassId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.parse() {
            Ok(number) => Ok(Self::Number(number)),
            Err(_) if is_pass_name(text) => Ok(Self::Name(text.to_owned())),
            Err(_) => Err(rejected(format!("{text:?} is not the number or the name of a pass"))),
        }
    }
}

impl fmt::Display for PassId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl PassId {
    /// Its number in a source.
    pub async fn number(
        &self,
        target: &(impl Target + ?Sized),
        source: &str,
    ) -> Result<u64, Error> {
        let name = match self {
            Self::Number(number) => return Ok(*number),
            Self::Name(name) => name,
        };
        let found = target.sources(&Pattern::exact(source)?).await?.pop();
        let found = found.ok_or_else(|| Error::UnknownSource { of: source.to_owned() })?;
        found.names.get(name).copied().ok_or_else(|| {
            rejected(format!(
                "source {source:?} has no pass named {name:?}; `thalweg passes` lists them"
            ))
        })
    }
}

/// Every pass of a source after the one numbered `after`, oldest first.
pub async fn passes_after(
    target: &(impl Target + ?Sized),
    source: &str,
    after: u64,
) -> Result<Vec<PassRecord>, Error> {
    let mut passes: Vec<PassRecord> = Vec::new();
    loop {
        let page =
            target.passes(source, passes.last().map_or(after, |last| last.pass), 10_000).await?;
        if page.is_empty() {
            return Ok(passes);
        }
        passes.extend(page);
    }
}

/// What differs from one state of a source to another, as the report of a dry run that would make that change.
pub async fn compare(
    target: &(impl Target + ?Sized),
    source: &str,
    views: [View; 2],
    max_differences: usize,
) -> Result<Report, Error> {
    let pattern = source_pattern(source)?;
    let [from, to] =
        [snapshot(target, &pattern, views[0]).await?, snapshot(target, &pattern, views[1]).await?];
    let Some(earlier) = from.first().map(|query| query.view) else {
        return Err(Error::UnknownSource { of: source.to_owned() });
    };
    let most = max_differences as u64;
    let mut room = Counts { new: most, changed: most, withdrawn: most, ..Counts::default() };
    let mut reports = Vec::new();
    // The second list has every series of the first.
    for query in to {
        let mut report = SeriesReport::new(&query.series);
        let mut rows = side_by_side(read_together(target, &[query.clone().view(earlier), query]));
        while let Some((_, row)) = rows.try_next().await? {
            match Difference::between(row[0].as_ref(), row[1].as_ref()) {
                Some(difference) => report.add(difference, max_differences),
                None => report.counts.unchanged += 1,
            }
        }
        report.differences.retain(|difference| room.take(difference));
        reports.push(report);
    }
    keep_gravest(&mut reports, max_differences);
    Ok(Report { dry_run: true, ..Report::of(source, None, reports) })
}
