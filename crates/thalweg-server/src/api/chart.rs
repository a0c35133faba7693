//! A series thinned to what a chart can show, in one walk and in bounded memory.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use thalweg_api::{Action, Code, Problem, body::span_of};
use thalweg_ingest::{Change, ChangeReader, Reading, ReadingVec, Span, View};
use tokio::sync::mpsc;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Query},
};

const PAGE_READINGS: usize = 1 << 16;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(chart))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ChartQuery {
    series: String,
    from: Option<DateTime<Utc>>,
    to: Option<DateTime<Utc>>,
    /// The readings as they stood just after this pass, with no revisions.
    as_of: Option<u64>,
    /// What the source said, without corrections and valid ranges.
    raw: Option<bool>,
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
    /// The longest gap of each period, from the reading before it to the one after. Only readings that come at
    /// a steady step have gaps.
    gaps: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
struct Point {
    time: DateTime<Utc>,
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    qualifier: Option<Arc<str>>,
}

#[derive(Serialize, ToSchema)]
struct Mark {
    time: DateTime<Utc>,
    /// The pass that changed or withdrew it.
    pass: u64,
    old: f64,
    /// Absent if it was withdrawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    old_qualifier: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    new_qualifier: Option<Arc<str>>,
}

/// A series and its revisions, thinned for a chart
///
/// Needs `read` on the series.
#[utoipa::path(get, path = "/v1/chart", tag = "ingest", params(ChartQuery), responses((status = OK, body = Chart)))]
async fn chart(
    caller: Caller,
    Query(ChartQuery { series, from, to, as_of, raw, width }): Query<ChartQuery>,
) -> Answer {
    caller.needs(&[Action::Read], &series)?;
    let mut query = thalweg_ingest::Query::new(series).within(span_of(from, to));
    query.raw = raw.unwrap_or(false);
    let mut sketch = Sketch::new(width.unwrap_or(1000));
    let query = query.view(as_of.map_or(View::History, View::AsOf)).limit(PAGE_READINGS);
    // The next page is read while this one is sketched.
    let ((sender, mut pages), app) = (mpsc::channel(1), caller.app.clone());
    let reading = tokio::spawn(async move {
        let mut pages = query.columns(&app.target);
        while let Some(page) = pages.next().await
            && sender.send(page).await.is_ok()
        {}
    });
    let mut changes = ChangeReader::default();
    while let Some(page) = pages.recv().await.transpose()? {
        sketch.add_readings(&page.readings);
        let revised = page.revised.into_iter().map(Some).chain(page.next.is_none().then_some(None));
        revised
            .flat_map(|version| changes.next(version))
            .for_each(|change| sketch.add_change(&change));
    }
    reading.await.map_err(|error| Problem::new(Code::Internal, error))?;
    caller.json(&sketch.finish())
}

struct Sketch {
    least: Best<Point>,
    greatest: Best<Point>,
    changes: Best<Mark>,
    withdrawals: Best<Mark>,
    gaps: Best<Span>,
    pace: Pace,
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
            gaps: Best::new(width),
            pace: Pace::default(),
            ends: None,
            readings: 0,
            revisions: 0,
        }
    }

    fn add_change(&mut self, change: &Change) {
        let (old, new) = change.difference.sides();
        if let Some(old) = old {
            let mark = Mark {
                time: old.time,
                pass: change.pass,
                old: old.value,
                new: new.map(|new| new.value),
                old_qualifier: old.qualifier.clone(),
                new_qualifier: new.and_then(|new| new.qualifier.clone()),
            };
            let marks = if new.is_some() { &mut self.changes } else { &mut self.withdrawals };
            let size = (mark.new.unwrap_or(0.0) - mark.old).abs();
            marks.offer(old.time.timestamp_micros(), size, mark);
            self.revisions += 1;
        }
    }

    fn add_readings(&mut self, readings: &ReadingVec) {
        let (micros, values) = (readings.micros(), readings.values());
        let point = |index| {
            let Reading { time, value, qualifier, .. } = readings.at(index);
            Point { time, value, qualifier }
        };
        let mut start = 0;
        while start < micros.len() {
            let shift = self.least.shift;
            let end = start
                + micros[start..].partition_point(|time| time >> shift == micros[start] >> shift);
            let [least, greatest] = extremes(&values[start..end]).map(|index| start + index);
            self.least.offer(micros[least], -values[least], point(least));
            self.greatest.offer(micros[greatest], values[greatest], point(greatest));
            start = end;
        }
        let Some(last) = micros.len().checked_sub(1) else { return };
        let [_, end] = self.ends.get_or_insert_with(|| [point(0), point(0)]);
        let mut before = std::mem::replace(end, point(last)).time.timestamp_micros();
        for (index, &time) in micros.iter().enumerate() {
            let interval = time - std::mem::replace(&mut before, time);
            if self.pace.is_gap(interval) {
                let to = readings.time(index);
                self.gaps.offer(
                    time,
                    interval as f64,
                    Span::new(to - TimeDelta::microseconds(interval), to),
                );
            }
        }
        self.readings += micros.len() as u64;
    }

    fn finish(self) -> Chart {
        let extremes = self.least.into_items().chain(self.greatest.into_items());
        let mut points: Vec<_> = extremes.chain(self.ends.into_iter().flatten()).collect();
        points.sort_by(|a, b| a.time.cmp(&b.time).then(a.value.total_cmp(&b.value)));
        points.dedup();
        let mut marks: Vec<_> =
            self.changes.into_items().chain(self.withdrawals.into_items()).collect();
        marks.sort_by_key(|mark| (mark.time, mark.pass));
        let gaps = self.gaps.into_items().collect();
        Chart { readings: self.readings, revisions: self.revisions, points, marks, gaps }
    }
}

/// The places of the first least value and the first greatest.
fn extremes(values: &[f64]) -> [usize; 2] {
    let (mut least, mut greatest) = ((0, values[0]), (0, values[0]));
    for (index, &value) in values.iter().enumerate() {
        if value < least.1 {
            least = (index, value);
        } else if value > greatest.1 {
            greatest = (index, value);
        }
    }
    [least.0, greatest.0]
}

/// The step at which readings come, in microseconds: the last interval that was the same three times running.
#[derive(Default)]
struct Pace {
    step: Option<i64>,
    last: i64,
    times_running: u64,
}

impl Pace {
    /// Takes in the next interval.
    fn is_gap(&mut self, interval: i64) -> bool {
        // Replicates share their instant.
        if interval == 0 {
            return false;
        }
        self.times_running = if interval == self.last { self.times_running + 1 } else { 1 };
        self.last = interval;
        if self.times_running >= 3 {
            self.step = Some(interval);
        }
        // Months, and days on which the clocks change, differ by less than half.
        self.step.is_some_and(|step| interval * 2 > step * 3)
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

    #[test]
    fn only_readings_at_a_steady_step_have_gaps() {
        let gaps = |hours: &[i64]| {
            let mut pace = Pace::default();
            Vec::from_iter(hours.iter().copied().filter(|&one| pace.is_gap(one)))
        };
        assert_eq!(gaps(&[1, 0, 1, 0, 1, 2, 1, 9, 1]), [2, 9]);
        assert_eq!(gaps(&[24, 24, 24, 25, 23, 72, 24]), [72]);
        assert_eq!(gaps(&[1, 1, 1, 6, 6, 6, 6, 6]), [6, 6]);
        assert!(gaps(&[3, 50, 7, 7, 200, 1]).is_empty());
    }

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
