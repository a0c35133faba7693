//! A series' history as people read it: a row for each step, with its pass and its corrections spelt out.

use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde::Serialize;

use crate::{
    Change, CorrectionRecord, Error, PassRecord, Pattern, Query, Span, Target,
    history::{Entry, history},
    passes_after, series_named, source_of,
};

/// One step in the history of a reading.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The reading's instant.
    pub time: DateTime<Utc>,
    /// Its replicate.
    pub replicate: u32,
    /// `new`, `changed`, `withdrawn`, `corrected`, `flagged` or `restored`.
    pub change: &'static str,
    /// Its value from then on, unless it was taken out.
    pub value: Option<f64>,
    /// Its qualifier.
    pub qualifier: Option<Arc<str>>,
    /// The pass.
    pub pass: u64,
    /// The label of that pass, unless the step is a correction's.
    pub label: Option<String>,
    /// When that pass took effect, if the caller may know.
    pub at: Option<DateTime<Utc>>,
    /// The ids of the corrections over it, parted by semicolons.
    pub correction: Option<String>,
    /// Their authors.
    pub author: Option<String>,
    /// Their reasons.
    pub reason: Option<String>,
}

/// The steps of a series' readings in `span`, by time, replicate and pass, and a warning if some are pruned.
pub async fn timeline<'a, T: Target + ?Sized>(
    target: &'a T,
    series: &str,
    span: Span,
) -> Result<(BoxStream<'a, Result<Step, Error>>, Option<String>), Error> {
    series_named(target, series).await?;
    // A token for only some series of a source is not shown its passes.
    let source = source_of(series);
    let shown = target.sources(&Pattern::exact(source)?).await?.pop().filter(|one| !one.withheld);
    let passes = match shown {
        Some(_) => passes_after(target, source, 0).await?,
        None => Vec::new(),
    };
    let warning = shown.and_then(|source| source.pruned).map(|pruned| {
        format!(
            "the history up to pass {} is pruned, so a value of those passes may show as new, and a change as a \
             withdrawal",
            pruned.before
        )
    });
    let entries = history(target, Query::new(series).within(span)).await?;
    Ok((entries.map_ok(move |entry| step(&entry, &passes)).boxed(), warning))
}

fn step(entry: &Entry, passes: &[PassRecord]) -> Step {
    let (change, pass, (time, replicate), reading, by) = match entry {
        Entry::Source(Change { pass, difference, .. })
        | Entry::Restored(Change { pass, difference, .. }) => {
            let word =
                if matches!(entry, Entry::Source(_)) { difference.word() } else { "restored" };
            (word, *pass, difference.reading().id(), difference.sides().1, &[][..])
        }
        Entry::Corrected { pass, id, shown, by } => (
            if by.is_empty() { "flagged" } else { "corrected" },
            *pass,
            *id,
            shown.as_ref(),
            &by[..],
        ),
    };
    let record = passes.binary_search_by_key(&pass, |one| one.pass).ok().map(|at| &passes[at]);
    let of_each = |part: fn(&CorrectionRecord) -> Option<&str>| {
        Some(by.iter().filter_map(part).collect::<Vec<_>>().join("; "))
            .filter(|all| !all.is_empty())
    };
    Step {
        time,
        replicate,
        change,
        value: reading.map(|reading| reading.value),
        qualifier: reading.and_then(|reading| reading.qualifier.clone()),
        pass,
        label: record.and_then(|record| record.label.clone()).filter(|_| by.is_empty()),
        at: record.map(|record| record.since().trunc_subsecs(0)),
        correction: of_each(|one| Some(&one.id)),
        author: of_each(|one| one.author.as_deref()),
        reason: of_each(|one| Some(&one.correction.reason)),
    }
}
