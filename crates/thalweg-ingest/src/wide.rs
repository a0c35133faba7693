//! Several series side by side.

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};

use crate::{Error, Query, Reading, Readings};

/// About how many readings are held at once, however many series there are.
const HELD_READINGS: usize = 500_000;

/// The values that some series have at one instant. Each replicate is a row of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct WideRow {
    /// The instant.
    pub time: DateTime<Utc>,
    /// The replicate.
    pub replicate: u32,
    /// One for each series, in order.
    pub values: Vec<Option<f64>>,
}

/// Merges by time the series of a [`snapshot`](crate::snapshot).
pub fn wide<'a, T: Readings + ?Sized>(
    target: &'a T,
    queries: &[Query],
) -> BoxStream<'a, Result<WideRow, Error>> {
    let rows = side_by_side(read_together(target, queries)).map_ok(|((time, replicate), row)| {
        let values = row.into_iter().map(|reading| Some(reading?.value)).collect();
        WideRow { time, replicate, values }
    });
    rows.boxed()
}

/// Readings in the order of time and replicate.
#[doc(hidden)]
pub type ReadingStream<'a> = BoxStream<'a, Result<Reading, Error>>;

/// The readings of each query, in pages so small that all can be read at once.
#[doc(hidden)]
pub fn read_together<'a, T: Readings + ?Sized>(
    target: &'a T,
    queries: &[Query],
) -> Vec<ReadingStream<'a>> {
    let page = (HELD_READINGS / queries.len().max(1)).max(16);
    let read = |query: &Query| {
        let versions = query.clone().limit(query.limit.min(page)).stream(target);
        versions.map_ok(|version| version.reading).boxed()
    };
    queries.iter().map(read).collect()
}

/// A time and a replicate, with the reading that each of some series has there.
type Together = (crate::Id, Vec<Option<Reading>>);

/// Merges series by time and replicate.
#[doc(hidden)]
pub fn side_by_side(series: Vec<ReadingStream<'_>>) -> BoxStream<'_, Result<Together, Error>> {
    let columns: Vec<(_, Option<Reading>)> =
        series.into_iter().map(|one| (one.fuse(), None)).collect();
    let rows = futures::stream::try_unfold(columns, |mut columns| async move {
        for (readings, next) in &mut columns {
            if next.is_none() {
                *next = readings.try_next().await?;
            }
        }
        let ids = columns.iter().filter_map(|(_, next)| Some(next.as_ref()?.id()));
        let Some(id) = ids.min() else { return Ok(None) };
        let row = columns.iter_mut().map(|(_, next)| next.take_if(|reading| reading.id() == id));
        Ok(Some(((id, row.collect()), columns)))
    });
    rows.boxed()
}
