//! A series thinned to what a chart can show, in one walk and in bounded memory.

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use thalweg_api::{Action, body::span_of};
use thalweg_ingest::Change;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Query},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(chart))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ChartQuery {
    series: String,
    from: Option<DateTime<Utc>>,
    to: Option<DateTime<Utc>>,
    /// The most periods to thin it to, up to 4,000. 1,000 by default.
    width: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Chart {
    /// How many readings stand in the span.
    readings: u64,
    /// How many values in the span were changed or withdrawn.
    revisions: u64,
    /// The first and last readings, and the least and the greatest of each period, by time.
    points: Vec<Point>,
    /// The change that moved furthest and one withdrawal from each period, by time.
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
struct Point {
    time: DateTime<Utc>,
    value: f64,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
struct Mark {
    time: DateTime<Utc>,
    /// The pass that changed or withdrew it.
    pass: u64,
    old: f64,
    /// Absent if it was withdrawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<f64>,
}

/// A series and its revisions, thinned for a chart
///
/// Needs `read` on the series.
#[utoipa::path(get, path = "/v1/chart", tag = "ingest", params(ChartQuery), responses((status = OK, body = Chart)))]
async fn chart(
    caller: Caller,
    Query(ChartQuery { series, from, to, width }): Query<ChartQuery>,
) -> Answer {
    caller.needs(&[Action::Read], &series)?;
    let query = thalweg_ingest::Query::new(series).within(span_of(from, to));
    let mut changes = query.changes(&caller.app.target);
    let mut sketch = Sketch::new(width.unwrap_or(1000));
    while let Some(change) = changes.try_next().await? {
        sketch.add(&change);
    }
    caller.json(&sketch.finish())
}

struct Sketch {
    least: Best<Point>,
    greatest: Best<Point>,
    changes: Best<Mark>,
    withdrawals: Best<Mark>,
    ends: Option<[Point; 2]>,
    readings: u64,
    revisions: u64,
}

impl Sketch {
    fn new(width: usize) -> Self {
        let width = width.clamp(2, 4000);
        Self {
            least: Best::new(width),
            greatest: Best::new(width),
            changes: Best::new(width),
            withdrawals: Best::new(width),
            ends: None,
            readings: 0,
            revisions: 0,
        }
    }

    fn add(&mut self, change: &Change) {
        let (old, new) = change.difference.sides();
        let time = change.difference.reading().time;
        let micros = time.timestamp_micros();
        let new = new.map(|reading| reading.value);
        if let Some(old) = old.map(|reading| reading.value) {
            let marks = if new.is_some() { &mut self.changes } else { &mut self.withdrawals };
            let size = (new.unwrap_or(0.0) - old).abs();
            marks.offer(micros, size, Mark { time, pass: change.pass, old, new });
            self.revisions += 1;
        }
        if let Some(value) = new.filter(|_| change.stands) {
            let point = Point { time, value };
            self.least.offer(micros, -value, point);
            self.greatest.offer(micros, value, point);
            self.ends.get_or_insert([point; 2])[1] = point;
            self.readings += 1;
        }
    }

    fn finish(self) -> Chart {
        let extremes = self.least.into_items().chain(self.greatest.into_items());
        let mut points: Vec<_> = extremes.chain(self.ends.into_iter().flatten()).collect();
        points.sort_by(|a, b| a.time.cmp(&b.time).then(a.value.total_cmp(&b.value)));
        points.dedup();
        let mut marks: Vec<_> =
            self.changes.into_items().chain(self.withdrawals.into_items()).collect();
        marks.sort_by_key(|mark| (mark.time, mark.pass));
        Chart { readings: self.readings, revisions: self.revisions, points, marks }
    }
}

/// The item with the highest score in each period. The span is not known beforehand, so the periods
/// double in length whenever there are too many.
struct Best<T> {
    /// Each with its period's number and its score, in order.
    items: Vec<(i64, f64, T)>,
    /// A period is two to this power of microseconds.
    shift: u32,
    most: usize,
}

impl<T> Best<T> {
    fn new(most: usize) -> Self {
        Self { items: Vec::new(), shift: 0, most }
    }

    fn offer(&mut self, micros: i64, score: f64, item: T) {
        self.keep((micros >> self.shift, score, item));
        while self.items.len() > self.most {
            self.shift += 1;
            for (period, score, item) in std::mem::take(&mut self.items) {
                self.keep((period >> 1, score, item));
            }
        }
    }

    fn keep(&mut self, new: (i64, f64, T)) {
        match self.items.last_mut().filter(|last| last.0 == new.0) {
            Some(last) if last.1 >= new.1 => {}
            Some(last) => *last = new,
            None => self.items.push(new),
        }
    }

    fn into_items(self) -> impl Iterator<Item = T> {
        self.items.into_iter().map(|(_, _, item)| item)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::{collection::btree_map, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn each_period_keeps_its_best_and_few_items_are_all_kept(
            scores in btree_map(-5000..5000_i64, -9..9_i8, 0..200),
            most in 2..50_usize,
        ) {
            let mut best = Best::new(most);
            scores.iter().for_each(|(&time, &score)| best.offer(time, score.into(), score));
            let mut expected = BTreeMap::new();
            for (time, &score) in &scores {
                expected.entry(time >> best.shift).and_modify(|top| *top = score.max(*top)).or_insert(score);
            }
            prop_assert!(expected.len() <= most && (scores.len() > most || best.shift == 0));
            prop_assert!(best.into_items().eq(expected.into_values()));
        }
    }
}
