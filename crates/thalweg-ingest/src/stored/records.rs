//! The private tables that describe sources, series and passes.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer, de::DeserializeOwned};
use serde_json::Value;
use thalweg_store::{Partitions, Revision, Scan, Store};
use thalweg_wire::Pattern;

use super::{READINGS_TABLE, damaged, refusals::Standing, row};
use crate::{Error, Metadata, PassRecord, SeriesInfo, SourceInfo, Span, source_of};

pub(super) const SOURCES_TABLE: &str = "thalweg/sources";
pub(super) const SOURCE_KEY: &str = "source";
pub(super) const SERIES_TABLE: &str = "thalweg/series";
pub(super) const PASSES_TABLE: &str = "thalweg/passes";
pub(super) const REFUSED_TABLE: &str = "thalweg/refused";
pub(super) const CORRECTIONS_TABLE: &str = "thalweg/corrections";
pub(super) const UNDOINGS_TABLE: &str = "thalweg/undoings";
pub(super) const SETTINGS_TABLE: &str = "thalweg/replaced-settings";
pub(super) const CONTENTS_TABLE: &str = "thalweg/contents";

/// A source's one row. Every commit of a pass expects and rewrites it, which puts them in order.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SourceRecord {
    /// The number of the last pass, applied or refused.
    pub(super) passes: u64,
    /// Its time, in Unix milliseconds.
    pub(super) last_at_ms: i64,
    /// In format 1, which had one refusal at most, the length of its JSON.
    #[serde(default, skip_serializing)]
    refused_bytes: usize,
    /// Its standing refusals, oldest first.
    #[serde(default)]
    pub(super) standing: Vec<Standing>,
    /// How many corrections it has had.
    #[serde(default)]
    pub(super) corrections: u64,
    /// Whether any pass has taken another back.
    #[serde(default)]
    pub(super) has_undoings: bool,
    /// No pass up to this one can be taken back, since the history is pruned, or a join has mixed it.
    #[serde(default)]
    pub(super) settled: u64,
    /// The latest date that an accepted pass has had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_dated: Option<DateTime<Utc>>,
    /// When its last pass took effect, if that is not when it was stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) effective_at: Option<DateTime<Utc>>,
    /// Whether any series has had another name.
    #[serde(default)]
    pub(super) has_aliases: bool,
    /// The source's new name, if this row only says that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) moved_to: Option<String>,
    /// The last applied pass that the source itself sent, if a person's has come since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_sent: Option<u64>,
    /// The options for times of the last pass that replaced another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) reread_with: Option<String>,
    /// The last pass whose settings have been replaced, and so kept.
    #[serde(default)]
    pub(super) settings_kept_for: u64,
    pub(super) info: SourceInfo,
}

impl SourceRecord {
    pub(super) fn new(name: &str) -> Self {
        let info = SourceInfo { name: name.to_owned(), ..SourceInfo::default() };
        Self { info, ..Self::default() }
    }

    pub(super) fn in_effect_since(&self) -> DateTime<Utc> {
        let stored = DateTime::from_timestamp_millis(self.last_at_ms).filter(|_| self.passes > 0);
        self.effective_at.or(stored).unwrap_or(Span::ALL.from)
    }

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
    /// The times of its first and last readings. Format 1 did not keep them.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "at_fixed_width")]
    pub(super) extent: Option<[DateTime<Utc>; 2]>,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub(super) metadata: Metadata,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) changed_by: Option<u64>,
    /// The unit that its source last stated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stated_unit: Option<String>,
    /// Whether it has rows in the table of what the source said.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_raw: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) aliases: Vec<String>,
    /// The series' new name, if this row only says that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) moved_to: Option<String>,
}

/// As in the keys of readings, so that a view can compare the two.
fn at_fixed_width<S: Serializer>(
    extent: &Option<[DateTime<Utc>; 2]>,
    to: S,
) -> Result<S::Ok, S::Error> {
    extent.map(|ends| ends.map(|time| row::key_of(time, 0))).serialize(to)
}

impl SeriesRecord {
    pub(super) fn into_info(self, name: String) -> SeriesInfo {
        SeriesInfo {
            first: self.extent.map(|[first, _]| first),
            last: self.extent.map(|[_, last]| last),
            changed_by: self.changed_by,
            metadata: self.metadata,
            aliases: self.aliases,
            digest: self.digest.map(|digest| digest.text),
            ..SeriesInfo::new(name, self.readings)
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct KeptDigest {
    pub(super) text: String,
    /// How many readings its window holds.
    pub(super) readings: u64,
    /// The revision of the series that it describes. So a write by anyone at all makes it void.
    pub(super) revision: Revision,
}

/// A series' record, without a void digest, and the revision of its readings. One that was deleted has a
/// revision and no record.
#[derive(Clone, Default)]
pub(super) struct SeriesState {
    pub(super) revision: Revision,
    pub(super) record: Option<SeriesRecord>,
}

pub(super) fn pass_key(pass: u64) -> String {
    format!("{:012}", pass.min(999_999_999_999))
}

fn decode<T: DeserializeOwned>(scan: &Scan, (key, value): (&str, &str)) -> Result<T, Error> {
    serde_json::from_str(value).map_err(|_| damaged(&scan.table, &scan.scope, key))
}

pub(super) async fn get<T: DeserializeOwned>(
    store: &dyn Store,
    scan: Scan,
) -> Result<(Option<T>, Revision), Error> {
    let page = store.scan(scan.clone()).await?;
    Ok((page.rows.last().map(|row| decode(&scan, row)).transpose()?, page.revision))
}

/// Every value in a partition, from one snapshot.
pub(super) async fn all<T: DeserializeOwned>(
    store: &dyn Store,
    table: &str,
    scope: &str,
) -> Result<Vec<T>, Error> {
    let scan = Scan::new(table, scope).whole();
    store.scan(scan.clone()).await?.rows.iter().map(|row| decode(&scan, row)).collect()
}

/// A source's record, if it has one.
pub(super) async fn source(
    store: &dyn Store,
    name: &str,
) -> Result<(Option<SourceRecord>, Revision), Error> {
    let scan = Scan::new(SOURCES_TABLE, name).only(SOURCE_KEY);
    let (mut found, revision) = get::<SourceRecord>(store, scan).await?;
    if let Some(record) = found.as_mut().filter(|record| record.standing.is_empty())
        && let Some(refused) = &record.info.refused
    {
        let bytes = std::mem::take(&mut record.refused_bytes);
        let span = refused.window.unwrap_or(Span::ALL);
        record.standing.push(Standing::of_format_1(refused, span, bytes));
        record.info.refusals.push(refused.pass);
    }
    Ok((found, revision))
}

/// A source's record, which is that of a new one if it has none. It is an error if it has been renamed.
pub(super) async fn source_or_new(store: &dyn Store, name: &str) -> Result<SourceRecord, Error> {
    let record = source(store, name).await?.0.unwrap_or_else(|| SourceRecord::new(name));
    match record.moved_to {
        Some(to) => Err(Error::Renamed { from: name.to_owned(), to }),
        None => Ok(record),
    }
}

pub(super) async fn sources(store: &dyn Store, names: &Pattern) -> Result<Vec<SourceInfo>, Error> {
    let mut sources = Vec::new();
    for partition in store.partitions(Partitions::new(SOURCES_TABLE, names.clone())).await? {
        let (found, _) = source(store, &partition.scope).await?;
        sources.extend(found.filter(|record| record.moved_to.is_none()).map(|record| record.info));
    }
    Ok(sources)
}

pub(super) async fn one_series(
    store: &dyn Store,
    name: &str,
) -> Result<Option<SeriesRecord>, Error> {
    Ok(get(store, Scan::new(SERIES_TABLE, source_of(name)).only(name)).await?.0)
}

/// The matching series, and the other names of each. Their revisions are from one snapshot.
pub(super) async fn series(
    store: &dyn Store,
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
                    let record: &mut SeriesRecord = state.record.insert(decode(&scan, row)?);
                    record.digest.take_if(|digest| digest.revision != state.revision);
                }
            }
            next = scan.next(&page);
        }
    }
    // A name that went with its source to a new one has no partition.
    let records = series.iter().filter_map(|(name, state)| Some((name, state.record.as_ref()?)));
    let aliases = records.flat_map(|(name, record)| {
        record.aliases.iter().map(move |alias| (alias.clone(), name.clone()))
    });
    for (alias, name) in aliases.collect::<Vec<_>>() {
        let record = SeriesRecord { moved_to: Some(name), ..SeriesRecord::default() };
        series.entry(alias).or_default().record = Some(record);
    }
    Ok(series)
}

pub(super) async fn passes(
    store: &dyn Store,
    source: &str,
    after: u64,
    limit: usize,
) -> Result<Vec<PassRecord>, Error> {
    let scan = Scan::new(PASSES_TABLE, source).after(pass_key(after)).max_rows(limit);
    let page = store.scan(scan.clone()).await?;
    page.rows.iter().take(limit).map(|row| decode(&scan, row)).collect()
}

pub(super) async fn pass(
    store: &dyn Store,
    source: &str,
    number: u64,
) -> Result<Option<PassRecord>, Error> {
    Ok(get(store, Scan::new(PASSES_TABLE, source).only(&pass_key(number))).await?.0)
}

/// How many of a source's `passes` took effect before `time`. Their times never go back.
pub(super) async fn passes_before(
    store: &dyn Store,
    source: &str,
    passes: u64,
    time: DateTime<Utc>,
) -> Result<u64, Error> {
    let mut before = 0;
    let mut at_most = passes;
    while before < at_most {
        let middle = at_most - (at_most - before) / 2;
        if pass(store, source, middle).await?.is_some_and(|record| record.since() < time) {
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
    store: &dyn Store,
    source: &str,
    number: u64,
) -> Result<Option<Value>, Error> {
    Ok(get(store, Scan::new(SETTINGS_TABLE, source).from(pass_key(number)).max_rows(1)).await?.0)
}

/// The last pass that was applied with this content, or of the file with this digest.
pub(super) async fn pass_with_content(
    store: &dyn Store,
    source: &str,
    digest: &str,
) -> Result<Option<u64>, Error> {
    Ok(get(store, Scan::new(CONTENTS_TABLE, source).only(digest)).await?.0)
}
