//! A page of a series as it stood after some pass, made of its current rows and its history.

use thalweg_store::{ReadingRows, Store};

use super::{HISTORY_TABLE, read, records, row};
use crate::{ColumnPage, Error, Query, ReadingVec, Version, VersionPage, View, source_of};

const MAX_ROWS: usize = 100_000;
/// Versions are often sent as JSON, in which they do not share their qualifiers.
const MAX_QUALIFIER_BYTES: usize = 2 << 20;

/// The rows of both tables for one page. Its query's `after`, and its `next`, are [places](read).
pub(super) struct Fetched<'q> {
    query: &'q Query,
    pass: u64,
    current: ReadingRows,
    /// Only those that are wanted.
    superseded: Vec<Version>,
    next: Option<String>,
}

impl<'q> Fetched<'q> {
    pub(super) async fn new(store: &dyn Store, query: &'q Query, pass: u64) -> Result<Self, Error> {
        let page = store.scan_readings(query.scan().max_rows(query.limit.min(MAX_ROWS))).await?;
        let next = page.last_key_of_more().map(|key| key + "!");
        let mut fetched = Self { query, pass, current: page.rows, superseded: Vec::new(), next };
        // History is read second, so that a reading superseded in between is found twice, not never.
        let source = source_of(&query.series);
        if query.view == View::History
            || records::source_or_new(store, source).await?.last_applied() > pass
        {
            fetched.add_history(store).await?;
        }
        Ok(fetched)
    }

    async fn add_history(&mut self, store: &dyn Store) -> Result<(), Error> {
        let after = self.query.after.as_deref().unwrap_or_default();
        let mut scan = read::scan(HISTORY_TABLE, self.query, &format!("{after}\0"));
        scan.before = self.next.clone().or(scan.before);
        let history = store.scan(scan).await?;
        self.superseded = read::parse(HISTORY_TABLE, self.query, &history)?;
        if let Some(((key, _), last)) = history.rows.last().zip(self.superseded.last())
            && history.has_more
        {
            let mut earlier = ReadingRows::default();
            earlier.extend_from(&self.current, 0..self.place_of(last));
            (self.current, self.next) = (earlier, Some(key.to_owned()));
        }
        self.superseded.retain(|version| is_wanted(version, self.query.view, self.pass));
        Ok(())
    }

    pub(super) fn into_versions(self) -> VersionPage {
        let (mut versions, mut bytes) = (self.versions_with(0..self.current.len()), 0);
        let fits = |version: &&Version| {
            bytes += version.reading.qualifier.as_deref().map_or(0, str::len);
            bytes <= MAX_QUALIFIER_BYTES
        };
        let limit = versions.iter().take(self.query.limit).take_while(fits).count().max(1);
        let mut next = self.next;
        if versions.len() > limit {
            versions.truncate(limit);
            next = versions.last().map(place);
        }
        VersionPage { versions, next, as_of: Some(self.pass) }
    }

    pub(super) fn into_columns(self) -> ColumnPage {
        let mut revised = Vec::new();
        if self.query.view == View::History {
            // The history of the first row may have been on the page before.
            let places = self.superseded.iter().map(|version| self.place_of(version));
            revised = self
                .versions_with([0].into_iter().chain(places).filter(|&at| at < self.current.len()));
        }
        let stood =
            |version: &&Version| version.superseded_by.is_none_or(|later| later > self.pass);
        if !self.superseded.iter().any(|version| stood(&version))
            && self.current.runs(0..self.current.len()).all(|(_, pass)| pass <= self.pass)
        {
            return ColumnPage { readings: self.current.into_readings(), revised, next: self.next };
        }
        let mut readings = ReadingVec::default();
        _ = readings.try_reserve(self.current.len() + self.superseded.len());
        let copy = |readings: &mut ReadingVec, from: usize, to: usize| {
            for (run, _) in self.current.runs(from..to).filter(|(_, pass)| *pass <= self.pass) {
                readings.extend_from(self.current.readings(), run);
            }
        };
        let mut done = 0;
        for version in self.superseded.iter().filter(stood) {
            let place = self.place_of(version);
            copy(&mut readings, done, place);
            readings.push(version.reading.clone());
            // A current row of the same reading is later, or is this very version.
            let is_same = self
                .current
                .readings()
                .get(place)
                .is_some_and(|one| one.id() == version.reading.id());
            done = place + usize::from(is_same);
        }
        copy(&mut readings, done, self.current.len());
        ColumnPage { readings, revised, next: self.next }
    }

    /// The superseded versions and those of these current rows that are wanted, in order.
    fn versions_with(&self, current: impl Iterator<Item = usize>) -> Vec<Version> {
        let current = current.filter(|&index| self.current.pass(index) <= self.pass);
        let mut versions: Vec<_> =
            current.map(|index| row::version_at(&self.current, index)).collect();
        if !self.superseded.is_empty() {
            versions.extend_from_slice(&self.superseded);
            versions.sort_by_key(|v| (v.reading.id(), v.pass, v.superseded_by.is_none()));
            versions.dedup_by_key(|version| (version.reading.id(), version.pass));
        }
        versions
    }

    /// How many of the current rows are of earlier readings.
    fn place_of(&self, Version { reading, .. }: &Version) -> usize {
        self.current.readings().place_of((reading.time.timestamp_micros(), reading.replicate))
    }
}

pub(super) fn is_wanted(version: &Version, view: View, pass: u64) -> bool {
    version.pass <= pass
        && version.has_stood()
        && (view == View::History || version.superseded_by.is_none_or(|later| later > pass))
}

pub(super) fn place(version: &Version) -> String {
    row::key_of_version(version) + if version.superseded_by.is_none() { "!" } else { "" }
}
