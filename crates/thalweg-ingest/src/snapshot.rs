use std::collections::HashMap;

use crate::{Error, Pattern, Query, Readings, SeriesInfo, View, source_of};

/// A query for each matching series that the caller may read, by name. Together they read one state of
/// each source, however many passes commit meanwhile: the one that `view` stands for now.
pub async fn snapshot(
    target: &(impl Readings + ?Sized),
    pattern: &Pattern,
    view: View,
) -> Result<Vec<Query>, Error> {
    let mut views = HashMap::new();
    let listed = readable(target, pattern).await?;
    for series in &listed {
        let source = source_of(&series.name);
        if views.contains_key(source) {
            continue;
        }
        match view {
            View::AsOf(0) => return Err(Error::UnknownPass { of: source.to_owned(), pass: 0 }),
            View::AsOf(_) if !views.is_empty() => return Err(Error::PassOfSeveralSources),
            _ => {}
        }
        let page = target.readings(&Query::new(&series.name).view(view).limit(1)).await?;
        views.insert(source, page.as_of);
    }

    // A pass that committed after the first list may have added a series, which that list lacks. A
    // series leaves the list only with all its history, so a list that is made now has all that the chosen
    // passes had. A source that is new since the first list is left out whole.
    let mut queries = Vec::new();
    for series in readable(target, pattern).await? {
        let Some(&as_of) = views.get(source_of(&series.name)) else { continue };
        let query = Query::new(series.name).view(view);
        queries.push(match (as_of, view) {
            (None, _) => query,
            (Some(pass), View::History | View::FirstRelease) => query.up_to(pass),
            (Some(pass), _) => query.view(View::AsOf(pass)),
        });
    }
    Ok(queries)
}

async fn readable(
    target: &(impl Readings + ?Sized),
    pattern: &Pattern,
) -> Result<Vec<SeriesInfo>, Error> {
    let mut series = target.series(pattern).await?;
    series.retain(|one| !one.withheld);
    Ok(series)
}
