//! Passes, corrections, undos and renames in any order, against plain maps.

mod naive;
mod steps;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU32, Ordering},
};

use futures::TryStreamExt;
use proptest::{collection::vec, prelude::*, test_runner::TestRunner};
use thalweg::{
    Database,
    ingest::{
        Change, ChangeReader, Query, READINGS_TABLE, Reading, Target, View,
        chrono::{DateTime, Utc},
        source_pattern,
    },
    log::{Pattern, Read},
    store::{ChangeEvent, change_stream},
};

use self::{
    naive::{Model, SERIES, State},
    steps::Step,
};
use crate::Site;

const COLUMNS: [&str; SERIES] = ["a", "a/b", "c"];

fn hour(n: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(1_772_323_200 + n * 3600, 0).unwrap()
}

fn readings_of(state: &State, series: usize) -> Vec<Reading> {
    let own = state.iter().filter(|(key, _)| key.0 == series);
    own.map(|(&(_, n, replicate), (value, qualifier))| {
        let reading = Reading::new(hour(n), *value as f64).with_replicate(replicate);
        qualifier.as_deref().into_iter().fold(reading, Reading::with_qualifier)
    })
    .collect()
}

/// A store's source and the model of it.
struct Run {
    database: Database,
    source: String,
    /// What each series is called now. Downloads go on using its first name.
    columns: [String; SERIES],
    model: Model,
    /// What was shown, and what the source had said, after each applied pass.
    past: Vec<(u64, State, State)>,
}

impl Run {
    fn name(&self, series: usize) -> String {
        format!("{}/{}", self.source, self.columns[series])
    }

    async fn assert_state(&self, view: View, shown: &State, raw: &State) {
        let target = self.database.target();
        for series in 0..SERIES {
            let query = Query::new(self.name(series)).view(view).limit(5);
            for (query, state) in [(query.clone(), shown), (query.raw(), raw)] {
                let stored = query.clone().stream(&*target).map_ok(|version| version.reading);
                assert_eq!(
                    stored.try_collect::<Vec<_>>().await.unwrap(),
                    readings_of(state, series),
                    "{query:?}"
                );
                let pages: Vec<_> = query.columns(&*target).try_collect().await.unwrap();
                assert_eq!(
                    Vec::from_iter(pages.into_iter().flat_map(|page| page.readings)),
                    readings_of(state, series)
                );
            }
        }
    }

    async fn assert_now(&mut self) {
        let shown = self.model.shown();
        self.assert_state(View::Current, &shown, &self.model.raw()).await;
        let target = self.database.target();
        for info in target.series(&source_pattern(&self.source).unwrap()).await.unwrap() {
            let all =
                readings_of(&shown, (0..SERIES).find(|&n| self.name(n) == info.name).unwrap());
            let [first, last] =
                [all.first(), all.last()].map(|end| end.map(|reading| reading.time));
            assert_eq!((info.readings, info.first, info.last), (all.len() as u64, first, last));
        }
        let corrections = target.corrections(&self.source).await.unwrap();
        let contested: Vec<_> = corrections.iter().map(|record| record.contested).collect();
        assert_eq!(contested, self.model.contested());
    }

    /// Each side's history, replayed up to any pass, gives the state after that pass.
    async fn assert_past(&self) {
        let target: &dyn Target = &*self.database.target();
        for (pass, shown, raw) in &self.past {
            self.assert_state(View::AsOf(*pass), shown, raw).await;
        }
        for (series, is_raw) in (0..SERIES).flat_map(|series| [(series, false), (series, true)]) {
            let mut query = Query::new(self.name(series)).limit(3);
            query.raw = is_raw;
            let changes: Vec<_> = query.clone().changes(target).try_collect().await.unwrap();
            assert_columns_show(&changes, query, target).await;
            for (pass, shown, raw) in &self.past {
                let so_far =
                    changes.iter().filter(|change| change.pass <= *pass).map(|one| &one.difference);
                let last: BTreeMap<_, _> =
                    so_far.map(|one| (one.reading().id(), one.sides().1)).collect();
                let replayed: Vec<_> = last.into_values().flatten().cloned().collect();
                assert_eq!(replayed, readings_of(if is_raw { raw } else { shown }, series));
            }
        }
    }

    /// What a replica would hold, under every name that the source has had.
    async fn assert_events_rebuild_rows(&self, first_name: &str, after: i64) {
        let mut rebuilt = BTreeMap::new();
        let stream = Pattern::new(change_stream(READINGS_TABLE)).unwrap();
        for event in self.database.log().read(Read::new(stream).after(after)).await.unwrap().events
        {
            let changes = ChangeEvent::parse(&event.payload).unwrap();
            for (key, value) in changes.rows() {
                let place = (changes.scope().to_owned(), key.to_owned());
                rebuilt.insert(
                    place,
                    value.map(|json| serde_json::from_str::<serde_json::Value>(json).unwrap()),
                );
            }
        }
        let rows = rebuilt.into_iter().filter(|((scope, _), _)| scope.starts_with(first_name));
        let rows =
            rows.filter_map(|((scope, _), value)| Some((scope, value?[0].as_f64().unwrap())));
        let mut expected: Vec<_> = self
            .model
            .shown()
            .into_iter()
            .map(|(key, value)| (self.name(key.0), value.0 as f64))
            .collect();
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        assert_eq!(rows.collect::<Vec<_>>(), expected);
    }
}

/// A history as columns has the readings that stand, and enough versions to show each revision.
async fn assert_columns_show(changes: &[Change], query: Query, target: &dyn Target) {
    let pages: Vec<_> = query.view(View::History).columns(target).try_collect().await.unwrap();
    let standing =
        changes.iter().filter(|change| change.stands).map(|change| change.difference.reading());
    assert!(standing.eq(pages.iter().flat_map(|page| &page.readings)));
    let (versions, mut seen) =
        (pages.into_iter().flat_map(|page| page.revised), ChangeReader::default());
    let shown = versions.map(Some).chain([None]).flat_map(|version| seen.next(version));
    let is_revision = |change: &Change| change.difference.sides().0.is_some();
    assert_eq!(
        Vec::from_iter(shown.filter(is_revision)),
        Vec::from_iter(changes.iter().filter(|change| is_revision(change)).cloned())
    );
}

async fn check(database: Database, steps: Vec<Step>) {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let source = format!("weir-{}-", RUNS.fetch_add(1, Ordering::Relaxed));
    let head = database.log().head().await.unwrap();
    let columns = COLUMNS.map(str::to_owned);
    let mut run = Run {
        database,
        source: source.clone(),
        columns,
        model: Model::default(),
        past: Vec::new(),
    };
    for step in steps {
        if let Some(pass) = run.take(step).await {
            run.past.push((pass, run.model.shown(), run.model.raw()));
        }
        run.assert_now().await;
    }
    run.assert_past().await;
    run.assert_events_rebuild_rows(&source, head).await;
}

fn any_steps_leave_what_the_model_says(url: &str, cases: u32) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let config = ProptestConfig { cases, failure_persistence: None, ..ProptestConfig::default() };
    let outcome = TestRunner::new(config).run(&vec(steps::any_step(), 2..16), |steps| {
        runtime.block_on(async { check(thalweg::open(url).await.unwrap(), steps).await });
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn in_memory() {
    any_steps_leave_what_the_model_says("memory://", 150);
}

#[test]
fn on_sqlite() {
    any_steps_leave_what_the_model_says(&Site::new().path("store.db"), 20);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgres() {
    any_steps_leave_what_the_model_says(&thalweg_test_servers::Postgres::start().url(), 10);
}
