//! Which series an export has, and in which state.

use std::collections::BTreeMap;

use thalweg_ingest::{
    PassId, Pattern, Query, Readings, SeriesInfo, Target, View, snapshot, source_of, source_pattern,
};

use crate::{AsOf, Error, Options, error::invalid};

/// Each series that is wanted, by name, with a query for one state of its source.
pub(crate) async fn select(
    readings: &dyn Readings,
    target: Option<&dyn Target>,
    options: &Options,
) -> Result<Vec<(SeriesInfo, Query)>, Error> {
    let within = match (&options.source, &options.series[..]) {
        (Some(source), _) => source_pattern(source).map_err(invalid)?,
        (None, [only]) => only.clone(),
        (None, _) => Pattern::all(),
    };
    let mut listed = readings.series(&within).await?;
    listed.retain(|series| !series.withheld);
    check_each_matches(options, &listed)?;
    let is_wanted = |name: &str| {
        options.series.is_empty() || options.series.iter().any(|one| matches(options, one, name))
    };
    listed.retain(|series| is_wanted(&series.name));

    let mut sources: Vec<_> =
        listed.iter().map(|series| source_of(&series.name).to_owned()).collect();
    sources.dedup();
    if sources.len() > 1 && matches!(options.as_of, Some(AsOf::Pass(PassId::Number(_)))) {
        return Err(thalweg_ingest::Error::PassOfSeveralSources.into());
    }
    let mut known: BTreeMap<_, _> =
        listed.into_iter().map(|series| (series.name.clone(), series)).collect();
    let span = options.span()?;
    let mut selected = Vec::new();
    for source in sources {
        let view = match &options.as_of {
            Some(as_of) => as_of.view(target, &source, options.zone()).await?,
            None if options.first_release => View::FirstRelease,
            None if options.versions => View::History,
            None => View::Current,
        };
        for mut query in
            snapshot(readings, &source_pattern(&source).map_err(invalid)?, view).await?
        {
            if is_wanted(&query.series) {
                (query.span, query.raw) = (span, options.raw);
                let about = known.remove(&query.series);
                selected.push((
                    about.unwrap_or_else(|| SeriesInfo::new(query.series.clone(), 0)),
                    query,
                ));
            }
        }
    }
    Ok(selected)
}

fn matches(options: &Options, pattern: &Pattern, series: &str) -> bool {
    match &options.source {
        // With a source, the pattern need not repeat it.
        Some(source) => {
            pattern.matches(&series[source.len() + 1..])
                || pattern.as_str().contains('/') && pattern.matches(series)
        }
        None => pattern.matches(series),
    }
}

/// A mistyped name must not pass for a series with no readings.
fn check_each_matches(options: &Options, listed: &[SeriesInfo]) -> Result<(), Error> {
    let is_idle = |pattern: &&Pattern| {
        !pattern.is_all() && !listed.iter().any(|series| matches(options, pattern, &series.name))
    };
    Err(invalid(match (&options.source, listed.first(), options.series.iter().find(is_idle)) {
        (Some(source), None, _) => {
            format!("there is no series of a source named {source:?}; `thalweg status` lists them")
        }
        (Some(source), Some(first), Some(pattern)) => {
            format!(
                "no series of source {source:?} matches {pattern}; it has {:?}, for one",
                first.name
            )
        }
        (None, _, Some(pattern)) => {
            format!(
                "no series matches {pattern}; they are named SOURCE/NAME, as `thalweg series list` shows"
            )
        }
        (.., None) => return Ok(()),
    }))
}
