//! The private tables that describe sources, series and passes.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use thalweg_store::{Partitions, Revision, Scan, Store, parts};
use thalweg_wire::Pattern;

use super::{READINGS_TABLE, damaged};
use crate::{Error, Pass, PassRecord, SeriesInfo, SourceInfo, SubmitOptions, source_of};

pub(super) const SOURCES_TABLE: &str = "thalweg/sources";
pub(super) const SOURCE_KEY: &str = "source";
pub(super) const SERIES_TABLE: &str = "thalweg/series";
pub(super) const PASSES_TABLE: &str = "thalweg/passes";
pub(super) const REFUSED_TABLE: &str = "thalweg/refused";
pub(super) const REFUSED_KEY: &str = "pass";
pub(super) const SETTINGS_TABLE: &str = "thalweg/replaced-settings";
pub(super) const CONTENTS_TABLE: &str = "thalweg/contents";

/// A source's one row. Every commit of a pass expects and rewrites it, which puts them in order.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SourceRecord {
    /// The number of the last pass, applied or refused.
    pub(super) passes: u64,
    /// Its time, in Unix milliseconds.
    pub(super) last_at_ms: i64,
    /// The length of the standing refusal's JSON, or 0 if none is kept.
    pub(super) refused_bytes: usize,
    /// The last pass whose settings have been replaced, and so kept.
    #[serde(default)]
    pub(super) settings_kept_for: u64,
    pub(super) info: SourceInfo,
}

impl SourceRecord {
    /// The number of the last pass that was applied, or 0.
    pub(super) fn last_applied(&self) -> u64 {
        self.info.applied.as_ref().map_or(0, |last| last.pass)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SeriesRecord {
    pub(super) readings: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) digest: Option<KeptDigest>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct KeptDigest {
    pub(super) text: String,
    /// How many readings its window holds.
    pub(super) readings: u64,
    /// The revision of the series that it describes. So a write by anyone at all makes it void.
    pub(super) revision: Revision,
}

/// A series' record, without a void digest, and the revision of its readings.
#[derive(Clone, Default)]
pub(super) struct SeriesState {
    pub(super) revision: Revision,
    pub(super) record: SeriesRecord,
}

impl SeriesState {
    pub(super) fn into_info(self, name: String) -> SeriesInfo {
        let SeriesRecord { readings, digest } = self.record;
        SeriesInfo { name, readings, digest: digest.map(|digest| digest.text), withheld: false }
    }
}

pub(super) fn pass_key(pass: u64) -> String {
    format!("{:012}", pass.min(999_999_999_999))
}

fn decode<T: DeserializeOwned>(scan: &Scan, (key, value): (&str, &str)) -> Result<T, Error> {
    serde_json::from_str(value).map_err(|_| damaged(&scan.table, &scan.scope, key))
}

pub(super) async fn get<T: DeserializeOwned>(
    store: &impl Store,
    scan: Scan,
) -> Result<(Option<T>, Revision), Error> {
    let page = store.scan(scan.clone()).await?;
    Ok((page.rows.last().map(|row| decode(&scan, row)).transpose()?, page.revision))
}

pub(super) async fn source(
    store: &impl Store,
    name: &str,
) -> Result<(SourceRecord, Revision), Error> {
    let (record, revision) = get(store, Scan::new(SOURCES_TABLE, name).only(SOURCE_KEY)).await?;
    let new = || SourceRecord {
        info: SourceInfo { name: name.to_owned(), ..SourceInfo::default() },
        ..SourceRecord::default()
    };
    Ok((record.unwrap_or_else(new), revision))
}

pub(super) async fn sources(store: &impl Store, names: &Pattern) -> Result<Vec<SourceInfo>, Error> {
    let mut sources = Vec::new();
    for partition in store.partitions(Partitions::new(SOURCES_TABLE, names.clone())).await? {
        sources.push(source(store, &partition.scope).await?.0.info);
    }
    Ok(sources)
}

/// The matching series. Their revisions are from one snapshot.
pub(super) async fn series(
    store: &impl Store,
    pattern: &Pattern,
) -> Result<BTreeMap<String, SeriesState>, Error> {
    let partitions = store.partitions(Partitions::new(READINGS_TABLE, pattern.clone())).await?;
    let mut series = BTreeMap::new();
    for of_source in partitions.chunk_by(|a, b| source_of(&a.scope) == source_of(&b.scope)) {
        for partition in of_source {
            let state = SeriesState { revision: partition.revision, ..SeriesState::default() };
            series.insert(partition.scope.clone(), state);
        }
        let first = &of_source[0].scope;
        let last = &of_source[of_source.len() - 1].scope;
        let mut next = Some(Scan::new(SERIES_TABLE, source_of(first)).only(last).from(first));
        while let Some(scan) = next {
            let page = store.scan(scan.clone()).await?;
            for row @ (name, _) in page.rows.iter() {
                if let Some(state) = series.get_mut(name) {
                    state.record = decode(&scan, row)?;
                    state.record.digest.take_if(|digest| digest.revision != state.revision);
                }
            }
            next = scan.next(&page);
        }
    }
    Ok(series)
}

pub(super) async fn passes(
    store: &impl Store,
    source: &str,
    after: u64,
    limit: usize,
) -> Result<Vec<PassRecord>, Error> {
    let scan = Scan::new(PASSES_TABLE, source).after(pass_key(after)).max_rows(limit);
    let page = store.scan(scan.clone()).await?;
    page.rows.iter().take(limit).map(|row| decode(&scan, row)).collect()
}

pub(super) async fn pass(
    store: &impl Store,
    source: &str,
    number: u64,
) -> Result<Option<PassRecord>, Error> {
    Ok(get(store, Scan::new(PASSES_TABLE, source).only(&pass_key(number))).await?.0)
}

/// How many of a source's `passes` were stored before `time`. Their times never go back.
pub(super) async fn passes_before(
    store: &impl Store,
    source: &str,
    passes: u64,
    time: DateTime<Utc>,
) -> Result<u64, Error> {
    let mut before = 0;
    let mut at_most = passes;
    while before < at_most {
        let middle = at_most - (at_most - before) / 2;
        if pass(store, source, middle).await?.is_some_and(|record| record.at < time) {
            before = middle;
        } else {
            at_most = middle - 1;
        }
    }
    Ok(before)
}

/// The settings that stood until some pass after this one first changed them, if one has. They are
/// `null` if there were none.
pub(super) async fn settings_replaced_after(
    store: &impl Store,
    source: &str,
    number: u64,
) -> Result<Option<Value>, Error> {
    Ok(get(store, Scan::new(SETTINGS_TABLE, source).from(pass_key(number)).max_rows(1)).await?.0)
}

/// The pass of the refusal that stands, and the guard that refused it.
pub(super) async fn refused(
    store: &impl Store,
    name: &str,
) -> Result<(Pass, SubmitOptions), Error> {
    let json = parts::get(store, REFUSED_TABLE, name, REFUSED_KEY).await?;
    if !json.is_empty() {
        let unreadable = |_| damaged(REFUSED_TABLE, name, REFUSED_KEY);
        let pass = serde_json::from_str(&json).map_err(unreadable)?;
        let SubmitOptions { guard, .. } = serde_json::from_str(&json).map_err(unreadable)?;
        return Ok((pass, SubmitOptions { guard, ..SubmitOptions::default() }));
    }
    let (source, _) = source(store, name).await?;
    let of = name.to_owned();
    Err(match source.info.refused.and_then(|refusal| refusal.approve) {
        Some(token) if source.refused_bytes == 0 => Error::RefusalNotKept { of, token },
        _ => Error::NoRefusal { of },
    })
}

/// The last pass that was applied with this content.
pub(super) async fn pass_with_content(
    store: &impl Store,
    source: &str,
    digest: &str,
) -> Result<Option<u64>, Error> {
    Ok(get(store, Scan::new(CONTENTS_TABLE, source).only(digest)).await?.0)
}
