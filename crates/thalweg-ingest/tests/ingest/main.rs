//! Contract and behaviour of ingestion, on the memory store.
#![cfg(test)]

mod corrections;
mod digests;
mod driver;
mod guards;
mod invalid;
mod names;
mod past;
mod previews;
mod refusals;
mod snapshots;
mod windows;

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use thalweg_ingest::*;
use thalweg_store::MemoryStore;

const STAGE: &str = "weir/stage";

fn hour(n: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(1_772_323_200 + n * 3600, 0).unwrap()
}

fn hours(from: i64, to: i64) -> Span {
    Span::new(hour(from), hour(to))
}

fn readings(values: impl IntoIterator<Item = (i64, f64)>) -> Vec<Reading> {
    values.into_iter().map(|(n, value)| Reading::new(hour(n), value)).collect()
}

/// A whole-source pass with the one series.
fn stage(window: Span, values: impl IntoIterator<Item = (i64, f64)>) -> Pass {
    Pass::whole("weir", window).with(Payload::within(STAGE, window, readings(values)))
}

fn dropping(mut pass: Pass, dropped: &[i64]) -> Pass {
    pass.series[0].window.as_mut().unwrap().dropped_times =
        dropped.iter().map(|&n| hour(n)).collect();
    pass
}

fn counts(new: u64, changed: u64, withdrawn: u64, unchanged: u64, retained: u64) -> Counts {
    let mut counts = Counts::default();
    (counts.new, counts.changed, counts.withdrawn) = (new, changed, withdrawn);
    (counts.unchanged, counts.retained) = (unchanged, retained);
    counts
}

fn target() -> (StoreTarget<MemoryStore>, MemoryStore) {
    let store = MemoryStore::new();
    (StoreTarget::new(store.clone()), store)
}

async fn stored(target: &impl Target, query: Query) -> Vec<Reading> {
    query.stream(target).map_ok(|version| version.reading).try_collect().await.unwrap()
}

fn with(set: impl FnOnce(&mut SubmitOptions)) -> SubmitOptions {
    let mut options = SubmitOptions::default();
    set(&mut options);
    options
}

fn any_values() -> SubmitOptions {
    with(|options| options.guard.guard_values = Some(false))
}

fn approving(token: &Option<String>) -> SubmitOptions {
    with(|options| options.approve.clone_from(token))
}

async fn amend(target: &impl Target, operation: Operation) -> Result<Report, Error> {
    target.amend(&Amendment::new("weir", operation).by("ana"), &SubmitOptions::default()).await
}

async fn values(target: &impl Target, query: Query) -> Vec<f64> {
    stored(target, query).await.iter().map(|reading| reading.value).collect()
}

async fn source(target: &impl Target) -> SourceInfo {
    target.sources(&Pattern::all()).await.unwrap().remove(0)
}

/// The operation of one correction of the stage.
fn correct(span: Span, set: impl FnOnce(&mut Correction)) -> Operation {
    let mut correction = Correction::new(STAGE, span, "a reason");
    set(&mut correction);
    Operation::Correct(vec![correction])
}
