//! Random passes against a plain map.

use std::{collections::BTreeMap, sync::Arc};

use futures::executor::block_on;
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::select,
};
use thalweg_log::{Log, Read};
use thalweg_store::{ChangeEvent, Partitions, Scan, Store, change_stream};

use crate::*;

const SERIES: [&str; 3] = ["weir/a", "weir/a/b", "weir/c"];

/// Value and qualifier, by hour and replicate.
type Series = BTreeMap<(i64, u32), (i8, Option<&'static str>)>;
type State = BTreeMap<&'static str, Series>;

#[derive(Clone, Debug)]
struct Download {
    window: Option<(i64, i64)>,
    /// Each series' readings and dropped hours.
    series: BTreeMap<&'static str, (Series, Vec<i64>)>,
    approves: bool,
}

fn download() -> impl Strategy<Value = Download> {
    let value = (0..2_i8, option::weighted(0.2, Just("P")));
    let series = (btree_map((0..9_i64, 0..2_u32), value, 0..14), vec(0..9_i64, 0..2));
    let window = option::weighted(0.85, (0..3_i64, 6..10_i64));
    (window, btree_map(select(&SERIES[..]), series, 1..4), any::<bool>()).prop_map(
        |(window, mut series, approves)| {
            let (from, to) = window.unwrap_or((0, 9));
            series
                .values_mut()
                .for_each(|(sent, _)| sent.retain(|id, _| (from..to).contains(&id.0)));
            Download { window, series, approves }
        },
    )
}

fn as_readings(series: &Series) -> Vec<Reading> {
    let reading = |(&(n, replicate), &(value, qualifier)): (_, &(i8, Option<&str>))| {
        let mut reading = Reading::new(hour(n), value.into()).with_replicate(replicate);
        reading.qualifier = qualifier.map(Arc::from);
        reading
    };
    series.iter().map(reading).collect()
}

impl Download {
    fn pass(&self) -> Pass {
        let span = self.window.map(|(from, to)| hours(from, to));
        let mut pass = Pass::partial("weir");
        pass.window = span;
        for (name, (sent, dropped)) in &self.series {
            let window = span.map(|Span { from, to }| SourceWindow {
                from,
                to,
                source_rows_read: 9,
                dropped_times: dropped.iter().map(|&n| hour(n)).collect(),
                content_digest: None,
            });
            let newest_first = as_readings(sent).into_iter().rev().collect();
            pass.series.push(Payload::new(*name, window, newest_first));
        }
        pass
    }

    /// The state after it, its counts, and whether a guard objects.
    fn apply(&self, before: &State) -> (State, Counts, bool) {
        let (mut after, mut total, mut objects) = (before.clone(), Vec::new(), false);
        for name in SERIES {
            let (sent, dropped) = self.series.get(name).cloned().unwrap_or_default();
            let (stored, mut counts) = (after.entry(name).or_default(), Counts::default());
            let inside = |n| self.window.is_some_and(|(from, to)| (from..to).contains(&n));
            let held = stored.keys().filter(|id| inside(id.0)).count() as u64;
            stored.retain(|id, _| {
                let is_gone = inside(id.0) && !sent.contains_key(id);
                counts.retained += u64::from(is_gone && dropped.contains(&id.0));
                counts.withdrawn += u64::from(is_gone && !dropped.contains(&id.0));
                !is_gone || dropped.contains(&id.0)
            });
            for (id, value) in &sent {
                match stored.get(id) {
                    None => counts.new += 1,
                    Some(old) if old != value && self.window.is_some() => counts.changed += 1,
                    Some(_) => {
                        counts.unchanged += 1;
                        continue;
                    }
                }
                stored.insert(*id, *value);
            }
            objects |= sent.is_empty() && held > 0;
            objects |= counts.withdrawn >= 5 && counts.withdrawn * 100 > held * 15;
            total.push(counts);
        }
        (after, total.into_iter().sum(), objects)
    }
}

async fn assert_state(target: &impl Target, view: View, state: &State) {
    for name in SERIES {
        let expected = state.get(name).map(as_readings).unwrap_or_default();
        assert_eq!(
            stored(target, Query::new(name).view(view).limit(3)).await,
            expected,
            "{view:?}"
        );
    }
}

/// Changes whenever anything at all is written.
async fn revisions(store: &MemoryStore) -> Vec<thalweg_store::Partition> {
    store.partitions(Partitions::new("thalweg/sources", Pattern::all())).await.unwrap()
}

async fn assert_events_rebuild_rows(store: &MemoryStore) {
    let mut rebuilt: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    let stream = Pattern::new(change_stream(READINGS_TABLE)).unwrap();
    for event in store.read(Read::new(stream)).await.unwrap().events {
        let changes = ChangeEvent::parse(&event.payload).unwrap();
        let rows = rebuilt.entry(changes.scope().to_owned()).or_default();
        for (key, value) in changes.rows() {
            match value {
                Some(value) => rows.insert(key.to_owned(), value.to_owned()),
                None => rows.remove(key),
            };
        }
    }
    for name in SERIES {
        let page = store.scan(Scan::new(READINGS_TABLE, name)).await.unwrap();
        let rows = rebuilt.remove(name).unwrap_or_default();
        assert!(page.rows.iter().eq(rows.iter().map(|(key, value)| (&**key, &**value))));
    }
}

async fn check(downloads: Vec<Download>, order: Vec<prop::sample::Index>) {
    let (target, store) = target();
    let driver = Driver::new(Arc::new(target.clone()));
    let (mut state, mut past, mut versions) = (State::new(), Vec::new(), 0);
    for download in order.iter().map(|index| index.get(&downloads)) {
        let (after, counts, objects) = download.apply(&state);
        let mut report = driver.submit(download.pass()).await.unwrap();
        assert_eq!((report.counts, report.status == Status::Refused), (counts, objects));
        let mut pass = download.pass();
        if objects && download.approves {
            stamp(&mut pass).unwrap();
            report = target.submit_with(&pass, &approving(&report.approve)).await.unwrap();
            assert_ne!(report.status, Status::Refused);
        }
        if report.status == Status::Applied {
            state = after;
            past.push((report.pass.unwrap(), state.clone()));
            versions += counts.new + counts.changed;
        }
        assert_state(&target, View::Current, &state).await;

        // An approved column of nothing but dropped cells is refused anew, which is recorded.
        if !(objects && download.approves) {
            let before = (revisions(&store).await, store.head().await);
            assert_ne!(driver.submit(download.pass()).await.unwrap().status, Status::Applied);
            assert_eq!((revisions(&store).await, store.head().await), before);
        }
    }

    for series in target.series(&Pattern::all()).await.unwrap() {
        assert_eq!(series.readings, state[&*series.name].len() as u64);
        let history = Query::new(series.name).view(View::History).limit(2);
        versions -= stored(&target, history).await.len() as u64;
    }
    assert_eq!(versions, 0);
    for (number, state) in &past {
        assert_state(&target, View::AsOf(*number), state).await;
    }
    if let Some((number, state)) = past.first() {
        target.revert("weir", *number, None, &SubmitOptions::default()).await.unwrap();
        assert_state(&target, View::Current, state).await;
    }
    assert_events_rebuild_rows(&store).await;
}

proptest! {
    #[test]
    fn any_passes_leave_what_the_model_says(
        downloads in vec(download(), 1..5),
        order in vec(any::<prop::sample::Index>(), 1..9),
    ) {
        block_on(check(downloads, order));
    }
}
