//! Bringing one derived source up to date.
//!
//! The table `thalweg/derived` has a partition for each. Its one row says which pass of each input it has
//! seen. That is kept in place of a place in the log, so no trim can take anything that it needs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use thalweg_ingest::{
    Cause, Error, Pass, PassRecord, Pattern, Payload, Query, Report, SeriesInfo, SourceInfo, Span,
    Status, SubmitOptions, Target, View, passes_after, source_of,
};
use thalweg_store::{Changes, Scan, Store};
use thalweg_wire::limits::MAX_NAME_BYTES;

use crate::recipe::{Recipe, named_source};

pub(crate) const TABLE: &str = "thalweg/derived";
pub(crate) const KEY: &str = "seen";

/// A pass's number and its time, which tells it from that of a source which has since taken the name.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Seen(u64, i64);

impl Seen {
    fn of(record: &PassRecord) -> Self {
        Self(record.pass, record.at.timestamp_millis())
    }
}

/// What has happened to a derived source's inputs since it was last worked out.
#[derive(Default)]
struct News {
    /// Whether all is to be worked out afresh.
    is_total: bool,
    /// By source, the last pass that was seen, and the span that later ones have touched.
    touched: BTreeMap<String, (u64, Span)>,
    /// The source and the record of each of those passes.
    causes: Vec<(String, PassRecord)>,
}

/// Gives the report of its pass, unless it was up to date or is no longer derived.
pub(crate) async fn update(
    store: &dyn Store,
    target: &dyn Target,
    name: &str,
) -> Result<Option<Report>, Error> {
    // Read first, so that the pass commits only if neither it nor the derivation has changed meanwhile.
    let row = store.scan(Scan::new(TABLE, name).only(KEY)).await?;
    let own = target.sources(&Pattern::exact(name)?).await?.pop();
    let Some(derivation) = own.and_then(|own| own.derivation) else { return Ok(None) };
    let recipe = Recipe::of(&derivation)?;
    let sources = input_sources(target, &recipe).await?;
    let now: BTreeMap<_, _> =
        sources.iter().map(|(source, last)| (source.clone(), Seen::of(last))).collect();
    let seen: Option<BTreeMap<String, Seen>> = row.values()?.pop();
    if seen.as_ref() == Some(&now) {
        return Ok(None);
    }

    let news = news(target, seen, &now).await?;
    let mut pass = if news.is_total { Pass::whole(name, Span::ALL) } else { Pass::partial(name) };
    pass.cause = Cause::Derived;
    pass.label = Some(label(&news.causes));
    // So that it reads as of a date as its inputs do, and never shows what none of them had yet said.
    pass.published_at =
        sources.values().map(PassRecord::since).max().filter(|_| !news.causes.is_empty());
    pass.series = work_out(target, name, &recipe, &news, &now).await?;

    let mut checkpoint = Changes::new(TABLE, name)?;
    checkpoint.expect(row.revision).put(KEY, &now)?;
    let mut options = SubmitOptions::default();
    options.checkpoint = Some(checkpoint);
    target.submit_with(&pass, &options).await.map(Some)
}

/// The last applied pass of each source that may have inputs. A derived source must be named, and is never
/// matched by a `*`, so that the circles among them can be seen beforehand.
async fn input_sources(
    target: &dyn Target,
    recipe: &Recipe,
) -> Result<BTreeMap<String, PassRecord>, Error> {
    let mut found = BTreeMap::new();
    for input in &recipe.inputs {
        let named = named_source(input);
        let pattern = match named {
            Some(source) => Pattern::exact(source)?,
            None if input.stem().is_empty() => Pattern::all(),
            None => Pattern::prefix(input.stem())?,
        };
        for SourceInfo { name, applied, derivation, .. } in target.sources(&pattern).await? {
            found.extend(
                applied
                    .filter(|_| named.is_some() || derivation.is_none())
                    .map(|last| (name, last)),
            );
        }
    }
    Ok(found)
}

async fn news(
    target: &dyn Target,
    seen: Option<BTreeMap<String, Seen>>,
    now: &BTreeMap<String, Seen>,
) -> Result<News, Error> {
    let Some(seen) = seen else { return Ok(News { is_total: true, ..News::default() }) };
    let mut news =
        News { is_total: seen.keys().any(|source| !now.contains_key(source)), ..News::default() };
    for (source, last) in now.iter().filter(|(source, last)| seen.get(*source) != Some(last)) {
        let before = seen.get(source).copied();
        let after = before.map_or(0, |Seen(pass, _)| pass);
        let mut passes = passes_after(target, source, after.saturating_sub(1)).await?;
        news.is_total |= before.is_some() && passes.first().map(Seen::of) != before;
        passes.retain(|one| {
            one.status == Status::Applied && (after + 1..=last.0).contains(&one.pass)
        });
        news.is_total |= passes.iter().any(|one| one.cause == Cause::Rename);
        let touched = |one: &PassRecord| match one.counts.touched() {
            0 => None,
            _ => Some(one.touched.unwrap_or(Span::ALL)),
        };
        if let Some(span) = passes.iter().filter_map(touched).reduce(Span::union) {
            news.touched.insert(source.clone(), (after, span));
        }
        news.causes.extend(passes.into_iter().map(|record| (source.clone(), record)));
    }
    Ok(news)
}

fn label(causes: &[(String, PassRecord)]) -> String {
    let of_source = |passes: &[(String, PassRecord)]| match passes {
        [(source, first), .., (_, last)] => {
            format!("{source} passes {} to {}", first.pass, last.pass)
        }
        _ => passes.iter().map(|(source, only)| format!("{source} pass {}", only.pass)).collect(),
    };
    let text = causes.chunk_by(|a, b| a.0 == b.0).map(of_source).collect::<Vec<_>>().join(", ");
    match &text[..text.floor_char_boundary(MAX_NAME_BYTES)] {
        "" => "worked out afresh".to_owned(),
        text => text.to_owned(),
    }
}

async fn work_out(
    target: &dyn Target,
    name: &str,
    recipe: &Recipe,
    news: &News,
    now: &BTreeMap<String, Seen>,
) -> Result<Vec<Payload>, Error> {
    let mut inputs = Vec::new();
    for pattern in &recipe.inputs {
        let found = matching(target, pattern).await?;
        inputs.extend(found.into_iter().filter(|one| now.contains_key(source_of(&one.name))));
    }
    let groups = match &recipe.formula {
        Some(formula) if inputs.len() == formula.series().len() => vec![&inputs[..]],
        Some(_) => Vec::new(),
        None => inputs.chunks(1).collect(),
    };

    let touched = |input: &SeriesInfo| match news.touched.get(source_of(&input.name)) {
        _ if news.is_total => Some(Span::ALL),
        Some(&(seen, span)) if seen == 0 || input.changed_by > Some(seen) => Some(span),
        _ => None,
    };
    let mut payloads = Vec::new();
    for group in groups {
        let Some(span) = group.iter().filter_map(touched).reduce(Span::union) else { continue };
        let span = recipe.widened(span);
        let query = |input: &SeriesInfo| {
            Query::new(&input.name).within(span).view(View::AsOf(now[source_of(&input.name)].0))
        };
        let results = recipe.work_out(target, &group.iter().map(query).collect::<Vec<_>>()).await?;
        let first = &group[0];
        let named = first.aliases.iter().find(|alias| {
            !recipe.inputs[0].matches(&first.name) && recipe.inputs[0].matches(alias)
        });
        let mut payload =
            Payload::within(recipe.output(name, named.unwrap_or(&first.name)), span, results);
        payload.unit = first.metadata.unit.clone().filter(|_| recipe.keeps_unit());
        payloads.push(payload);
    }
    Ok(payloads)
}

/// The series that match. One that a derivation names in full is followed to its new name.
pub(crate) async fn matching(
    target: &dyn Target,
    pattern: &Pattern,
) -> Result<Vec<SeriesInfo>, Error> {
    let found = target.series(pattern).await?;
    let Some(source) = named_source(pattern).filter(|_| found.is_empty() && pattern.is_exact())
    else {
        return Ok(found);
    };
    let mut all = target.series(&thalweg_ingest::source_pattern(source)?).await?;
    all.retain(|series| series.aliases.iter().any(|alias| pattern.matches(alias)));
    Ok(all)
}
