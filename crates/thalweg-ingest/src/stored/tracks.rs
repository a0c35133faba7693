//! Reading a series' [`Track`]s in order, at a cost that goes with how many are wanted.

use std::collections::VecDeque;

use thalweg_store::{Scan, Store};

use super::{HISTORY_TABLE, RAW_TABLE, READINGS_TABLE, RESTORED_TABLE, damaged, row};
use crate::{Error, Id, Span, Version, normalise::rounded_up, track::Track};

/// A page begins this small after a leap, and doubles while the rows are taken in turn.
const FIRST_PAGE_ROWS: usize = 16;
const LAST_PAGE_ROWS: usize = 8192;

/// A cursor that only moves on.
pub(super) struct Tracks<'a> {
    history: Rows<'a, Version>,
    current: Rows<'a, Version>,
    raw: Rows<'a, Vec<Version>>,
    restored: Rows<'a, Vec<u64>>,
}

impl<'a> Tracks<'a> {
    pub(super) fn new(store: &'a dyn Store, series: &str, span: Span) -> Self {
        let passes = |key: &str, value: &str| {
            Some((row::parse_id(key)?.0, serde_json::from_str(value).ok()?))
        };
        Self {
            history: Rows::new(store, HISTORY_TABLE, series, span, row::parse_with_id),
            current: Rows::new(store, READINGS_TABLE, series, span, row::parse_with_id),
            raw: Rows::new(store, RAW_TABLE, series, span, row::parse_raw),
            restored: Rows::new(store, RESTORED_TABLE, series, span, passes),
        }
    }

    /// The first reading from `from` on that is not yet taken.
    pub(super) async fn peek(&mut self, from: Id) -> Result<Option<Id>, Error> {
        let ids = [
            self.history.peek(from).await?,
            self.current.peek(from).await?,
            self.raw.peek(from).await?,
        ];
        Ok(ids.into_iter().flatten().min())
    }

    /// The track of this reading, which is empty if there has never been one.
    pub(super) async fn take(&mut self, id: Id) -> Result<Track, Error> {
        let mut track = Track::empty(id);
        while let Some(superseded) = self.history.take(id).await? {
            track.shown.push(superseded);
        }
        track.shown.extend(self.current.take(id).await?);
        track.raw = self.raw.take(id).await?;
        track.restored_by = self.restored.take(id).await?.unwrap_or_default();
        Ok(track)
    }

    pub(super) async fn next(&mut self) -> Result<Option<Track>, Error> {
        match self.peek((Span::ALL.from, 0)).await? {
            Some(id) => self.take(id).await.map(Some),
            None => Ok(None),
        }
    }
}

/// From a row's key and value, its reading and what it holds.
type Parse<T> = fn(&str, &str) -> Option<(Id, T)>;

/// The rows of one table.
pub(super) struct Rows<'a, T> {
    store: &'a dyn Store,
    parse: Parse<T>,
    /// The request for the next page, unless there is none.
    scan: Option<Scan>,
    page: VecDeque<(Id, T)>,
    /// Whether the last page's last row was taken, and not leapt over.
    is_dense: bool,
    /// No row up to this one is in a later page.
    fetched_to: Id,
}

impl<'a, T> Rows<'a, T> {
    pub(super) fn new(
        store: &'a dyn Store,
        table: &str,
        series: &str,
        span: Span,
        parse: Parse<T>,
    ) -> Self {
        let span = rounded_up(span);
        let scan = Some(row::within(Scan::new(table, series), span));
        Self {
            store,
            parse,
            scan,
            page: VecDeque::new(),
            is_dense: false,
            fetched_to: (span.from, 0),
        }
    }

    async fn peek(&mut self, from: Id) -> Result<Option<Id>, Error> {
        loop {
            while self.page.pop_front_if(|(id, _)| *id < from).is_some() {
                self.is_dense = false;
            }
            if let Some((id, _)) = self.page.front() {
                return Ok(Some(*id));
            }
            let Some(mut scan) = self.scan.take() else { return Ok(None) };
            if from > self.fetched_to {
                scan = scan.from(row::key_of(from.0, from.1));
            }
            let doubled = (scan.max_rows * 2).min(LAST_PAGE_ROWS);
            self.fetch(scan.max_rows(if self.is_dense { doubled } else { FIRST_PAGE_ROWS }))
                .await?;
        }
    }

    async fn fetch(&mut self, scan: Scan) -> Result<(), Error> {
        let page = self.store.scan(scan.clone()).await?;
        for (key, value) in page.rows.iter() {
            let parsed =
                (self.parse)(key, value).ok_or_else(|| damaged(&scan.table, &scan.scope, key))?;
            self.fetched_to = parsed.0;
            self.page.push_back(parsed);
        }
        self.scan = scan.next(&page);
        Ok(())
    }

    async fn take(&mut self, id: Id) -> Result<Option<T>, Error> {
        if self.peek(id).await? != Some(id) {
            return Ok(None);
        }
        self.is_dense = true;
        Ok(self.page.pop_front().map(|(_, held)| held))
    }

    pub(super) async fn next(&mut self) -> Result<Option<(Id, T)>, Error> {
        self.peek((Span::ALL.from, 0)).await?;
        self.is_dense = true;
        Ok(self.page.pop_front())
    }
}
