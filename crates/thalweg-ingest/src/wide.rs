//! Several series side by side.

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};

use crate::{Error, Query, Readings};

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
    let page = (HELD_READINGS / queries.len().max(1)).max(16);
    let column =
        |query: &Query| (query.clone().limit(query.limit.min(page)).stream(target).fuse(), None);
    let columns: Vec<_> = queries.iter().map(column).collect();
    let rows = futures::stream::try_unfold(columns, |mut columns| async move {
        for (versions, next) in &mut columns {
            if next.is_none() {
                *next = versions.try_next().await?.map(|version| version.reading);
            }
        }
        let ids = columns.iter().filter_map(|(_, next)| Some(next.as_ref()?.id()));
        let Some(id @ (time, replicate)) = ids.min() else { return Ok(None) };
        let mut values = Vec::with_capacity(columns.len());
        for (_, next) in &mut columns {
            values.push(next.take_if(|reading| reading.id() == id).map(|reading| reading.value));
        }
        Ok(Some((WideRow { time, replicate, values }, columns)))
    });
    rows.boxed()
}
