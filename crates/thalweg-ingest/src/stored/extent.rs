//! Finding the first and last times of a series, in a store that only scans forwards.

use chrono::{DateTime, Utc};
use thalweg_store::{Scan, Store};

use super::{READINGS_TABLE, damaged, records::SeriesRecord, row, tracks::Rows};
use crate::{Error, Id, Span};

type Extent = [DateTime<Utc>; 2];

pub(super) fn union(one: Option<Extent>, other: Option<Extent>) -> Option<Extent> {
    one.into_iter().chain(other).reduce(|[a, b], [c, d]| [a.min(c), b.max(d)])
}

/// Gives its extent to a record of format 1.
pub(super) async fn fill_in(
    store: &dyn Store,
    series: &str,
    record: &mut SeriesRecord,
) -> Result<(), Error> {
    if record.extent.is_none() && record.readings > 0 {
        record.extent = without(store, series, None, &[]).await?;
    }
    Ok(())
}

/// The extent of the stored readings but for those in `gone`, which is in order. `known` is that of all.
pub(super) async fn without(
    store: &dyn Store,
    series: &str,
    known: Option<Extent>,
    gone: &[Id],
) -> Result<Option<Extent>, Error> {
    let first =
        known.map(|[first, _]| first).filter(|&time| gone.first().is_none_or(|id| time < id.0));
    let last = known.map(|[_, last]| last).filter(|&time| gone.last().is_none_or(|id| time > id.0));
    let stays = |id: &Id| gone.binary_search(id).is_err();
    let mut rows = Rows::new(store, READINGS_TABLE, series, Span::ALL, row::parse_with_id);
    let first = match first {
        Some(first) => first,
        None => loop {
            match rows.next().await? {
                Some((id, _)) if stays(&id) => break id.0,
                Some(_) => {}
                None => return Ok(None),
            }
        },
    };
    if let Some(last) = last {
        return Ok(Some([first, last]));
    }
    // From the first that is gone, there are about as many rows as the pass has looked at anyway.
    let cut = gone.first().map_or(Span::ALL.to, |id| id.0);
    let mut rows =
        Rows::new(store, READINGS_TABLE, series, Span::new(cut, Span::ALL.to), row::parse_with_id);
    let mut last = None;
    while let Some((id, _)) = rows.next().await? {
        last = Some(id).filter(stays).or(last);
    }
    match last {
        Some((last, _)) => Ok(Some([first, last])),
        None => Ok(Some([first, last_within(store, series, Span::new(first, cut)).await?])),
    }
}

/// The last time in a span that begins with a reading, by halving it.
async fn last_within(
    store: &dyn Store,
    series: &str,
    mut span: Span,
) -> Result<DateTime<Utc>, Error> {
    let mut from = span.from;
    loop {
        let scan = row::within(Scan::new(READINGS_TABLE, series), Span::new(from, span.to));
        let page = store.scan(scan.max_rows(200)).await?;
        match page.rows.last() {
            None => span.to = from,
            Some((key, _)) => {
                let id = row::parse_id(key).ok_or_else(|| damaged(READINGS_TABLE, series, key));
                (span.from, _) = id?.0;
            }
        }
        let [start, end] = [span.from, span.to].map(|time| time.timestamp_micros());
        if end - start <= 1 || !page.rows.is_empty() && !page.has_more {
            return Ok(span.from);
        }
        from = DateTime::from_timestamp_micros(start + (end - start) / 2).unwrap_or(span.to);
    }
}
