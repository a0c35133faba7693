//! Reading a series as it is, as it was, or with all that it has been.
//!
//! Versions are ordered by *place*: a superseded one's key in the history table, or a current one's
//! key followed by `!`, which sorts after that reading's history and before the next reading.
//!
//! A page's `next` is `<pass>@<place>`. The pass is the source's last when the first page was read, and
//! every later page leaves out what came after it.

use std::ops::Bound;

use thalweg_store::{RowPage, Scan, Store};

use super::{
    RAW_TABLE, READINGS_TABLE,
    as_of::{Fetched, is_wanted, place},
    damaged, past, records, row,
    tracks::Tracks,
};
use crate::{
    ColumnPage, Error, Query, Span, Version, VersionPage, View,
    normalise::rounded_up,
    source_of,
    track::version_after,
    undoing::{Undoing, Undone},
};

/// For reading current readings out of any copy of the table `readings`, such as a replica.
impl Query {
    /// The rows that hold the next page. It has an inclusive start and an end.
    pub fn scan(&self) -> Scan {
        self.scan_by_reading(READINGS_TABLE)
    }

    /// Leaves out the passes after this one, as a later page does.
    pub(crate) fn up_to(self, pass: u64) -> Self {
        Self { after: Some(format!("{pass}@")), ..self }
    }

    fn scan_by_reading(&self, table: &str) -> Scan {
        // A current row comes after its own history, whose keys go on past a space.
        let from = self.after.as_deref().and_then(|after| after.split(' ').next());
        scan(table, self, from.unwrap_or_default())
    }

    /// The page of current readings in the answer to that scan.
    pub fn page_of(&self, rows: &RowPage) -> Result<VersionPage, Error> {
        let next = rows.rows.last().filter(|_| rows.has_more).map(|(key, _)| format!("{key}!"));
        Ok(VersionPage { versions: parse(READINGS_TABLE, self, rows)?, next, as_of: None })
    }
}

/// A query whose `after` is a place, with the passes that it is read by.
struct Pinned {
    query: Query,
    /// The source's last when the first page was read.
    pinned: u64,
    as_of: u64,
}

async fn pin(store: &dyn Store, query: &Query) -> Result<Pinned, Error> {
    let name = source_of(&query.series);
    let source = records::source_or_new(store, name).await?;
    let (pinned, after) = match query.after.as_deref().and_then(split_next) {
        Some((pass, place)) => (pass, Some(place.to_owned())),
        None => (source.last_applied(), query.after.clone()),
    };
    let as_of = pinned.min(match query.view {
        View::AsOf(pass) if pass > source.passes => {
            return Err(Error::UnknownPass { of: name.to_owned(), pass });
        }
        View::AsOf(pass) => pass,
        View::Before(time) => records::passes_before(store, name, source.passes, time).await?,
        View::Current | View::History | View::FirstRelease => pinned,
    });
    Ok(Pinned { query: Query { after, ..query.clone() }, pinned, as_of })
}

pub(super) async fn columns(store: &dyn Store, query: &Query) -> Result<ColumnPage, Error> {
    if query.raw || query.view == View::FirstRelease {
        return Ok(ColumnPage::of(page(store, query).await?, query.view));
    }
    let Pinned { ref query, pinned, as_of } = pin(store, query).await?;
    let mut page = Fetched::new(store, query, as_of).await?.into_columns();
    check_still_there(store, query, pinned, as_of).await?;
    forget_later(&mut page.revised, as_of);
    page.next = page.next.map(|place| format!("{pinned}@{place}"));
    Ok(page)
}

fn forget_later(versions: &mut [Version], as_of: u64) {
    versions
        .iter_mut()
        .for_each(|version| _ = version.superseded_by.take_if(|later| *later > as_of));
}

pub(super) async fn page(store: &dyn Store, query: &Query) -> Result<VersionPage, Error> {
    let Pinned { ref query, pinned, as_of } = pin(store, query).await?;
    let mut page = match query.view {
        View::FirstRelease => first_releases(store, query, as_of).await?,
        _ => Fetched::new(store, query, as_of).await?.into_versions(),
    };
    if query.raw && query.view != View::FirstRelease {
        uncover(store, query, as_of, &mut page).await?;
    }
    check_still_there(store, query, pinned, as_of).await?;
    if matches!(query.view, View::Current | View::History | View::FirstRelease) {
        forget_later(&mut page.versions, as_of);
    }
    page.next = page.next.map(|place| format!("{pinned}@{place}"));
    Ok(page)
}

fn split_next(next: &str) -> Option<(u64, &str)> {
    let (pass, place) = next.split_once('@')?;
    Some((pass.parse().ok()?, place))
}

/// Puts what the source said in place of what was shown. That is read last, so that a reading which is
/// first corrected meanwhile is found there. All its versions go at the place of its current one.
async fn uncover(
    store: &dyn Store,
    query: &Query,
    pass: u64,
    page: &mut VersionPage,
) -> Result<(), Error> {
    let mut scan = query.scan_by_reading(RAW_TABLE);
    scan.before = page.next.clone().or(scan.before);
    let rows = store.scan(scan).await?;
    if let Some((last, _)) = rows.rows.last().filter(|_| rows.has_more) {
        let end = format!("{last}!");
        page.versions.retain(|version| place(version) <= end);
        page.next = Some(page.next.take().into_iter().fold(end, Ord::min));
    }
    let mut covered = Vec::new();
    let mut said = Vec::new();
    for (key, value) in rows.rows.iter() {
        let (id, versions) =
            row::parse_raw(key, value).ok_or_else(|| damaged(RAW_TABLE, &query.series, key))?;
        covered.push(id);
        if page.next.as_ref().is_none_or(|next| format!("{key}!") <= *next) {
            said.extend(
                versions.into_iter().filter(|version| is_wanted(version, query.view, pass)),
            );
        }
    }
    page.versions.retain(|version| covered.binary_search(&version.reading.id()).is_err());
    page.versions.extend(said);
    page.versions.sort_by_key(|version| (version.reading.id(), version.pass));
    Ok(())
}

async fn first_releases(store: &dyn Store, query: &Query, pass: u64) -> Result<VersionPage, Error> {
    let name = source_of(&query.series);
    let after = query.after.as_deref().and_then(row::parse_id).map(|(id, _)| id);
    // A track is read from several tables, so a pass that comes between them means reading it again.
    loop {
        let (_, revision) = records::source(store, name).await?;
        let mut undoings: Vec<Undoing> = records::all(store, records::UNDOINGS_TABLE, name).await?;
        undoings.retain(|undoing| undoing.pass <= pass);
        let undone = Undone::new(&undoings, 0);
        let from = after.map_or(query.span.from, |(time, _)| time.max(query.span.from));
        let mut tracks = Tracks::new(store, &query.series, Span::new(from, query.span.to));
        let mut page = VersionPage { versions: Vec::new(), next: None, as_of: Some(pass) };
        while page.next.is_none()
            && let Some(track) = tracks.next().await?
        {
            let is_release = |one: &&Version| {
                is_wanted(one, View::History, pass)
                    && undone.counts(one.pass)
                    && !track.restored_by.contains(&one.pass)
            };
            // Pruning or a join may have left a reading that stands without the version that brought it.
            let release = track.raw().iter().find(is_release).or(version_after(track.raw(), pass));
            page.versions.extend(release.filter(|_| Some(track.id) > after).cloned());
            if page.versions.len() >= query.limit.clamp(1, 10_000) {
                page.next = Some(row::key_of(track.id.0, track.id.1));
            }
        }
        if records::source(store, name).await?.1 == revision {
            return Ok(page);
        }
    }
}

/// Rows that were renamed, pruned or deleted, even while they were read, would pass for a shorter series.
async fn check_still_there(
    store: &dyn Store,
    query: &Query,
    pinned: u64,
    as_of: u64,
) -> Result<(), Error> {
    let name = source_of(&query.series);
    let source = records::source_or_new(store, name).await?;
    if source.passes < pinned {
        return Err(Error::UnknownPass { of: name.to_owned(), pass: pinned });
    }
    match (query.view, &source.info.pruned) {
        (View::History, _) => {}
        (View::FirstRelease, Some(pruned)) => {
            return Err(Error::Pruned { of: name.to_owned(), before: pruned.before });
        }
        _ => past::check_kept(store, &source, as_of).await?,
    }
    if source.has_aliases
        && let Some(record) = records::one_series(store, &query.series).await?
        && let Some(to) = record.moved_to
    {
        return Err(Error::Renamed { from: query.series.clone(), to });
    }
    Ok(())
}

pub(super) fn scan(table: &str, query: &Query, from: &str) -> Scan {
    let span = rounded_up(query.span);
    let scan = row::within(Scan::new(table, &query.series), span).max_rows(query.limit);
    match &scan.start {
        Bound::Included(start) if start.as_str() >= from => scan,
        _ => scan.from(from),
    }
}

pub(super) fn parse(table: &str, query: &Query, page: &RowPage) -> Result<Vec<Version>, Error> {
    let version =
        |(key, value)| row::parse(key, value).ok_or_else(|| damaged(table, &query.series, key));
    page.rows.iter().map(version).collect()
}
