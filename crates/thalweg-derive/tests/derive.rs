//! Derived sources, on the memory store.
#![cfg(test)]

use std::collections::BTreeMap;

use futures::{TryStreamExt, executor::block_on};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
};
use thalweg_derive::Deriving;
use thalweg_ingest::{
    chrono::{DateTime, Utc},
    *,
};
use thalweg_store::MemoryStore;

/// A day has four of these.
fn slot(n: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(1_772_323_200 + n * 6 * 3600, 0).unwrap()
}

fn daily(from: &str, stat: Stat) -> Derivation {
    let mut derivation = Derivation::default();
    derivation.from = Some(from.parse().unwrap());
    (derivation.every, derivation.stat) = (Some("1d".into()), Some(stat));
    derivation
}

fn formula(text: &str) -> Derivation {
    let mut derivation = Derivation::default();
    derivation.formula = Some(text.into());
    derivation
}

async fn amend(target: &dyn Target, source: &str, operation: Operation) -> Result<Report, Error> {
    target.amend(&Amendment::new(source, operation), &SubmitOptions::default()).await
}

async fn send(target: &dyn Target, series: &str, span: Span, readings: Vec<Reading>) -> Report {
    let mut options = SubmitOptions::default();
    options.approve = Some(SubmitOptions::APPROVE_ALL.into());
    let pass = Pass::partial(source_of(series)).with(Payload::within(series, span, readings));
    target.submit_with(&pass, &options).await.unwrap()
}

/// Values and qualifiers by slot.
type Series = BTreeMap<i64, (f64, bool)>;

async fn stored(target: &dyn Target, series: &str) -> Series {
    let slot_of = |time: DateTime<Utc>| (time - slot(0)).num_hours() / 6;
    let entry = |Version { reading, .. }| {
        (slot_of(reading.time), (reading.value, reading.qualifier.is_some()))
    };
    Query::new(series).stream(target).map_ok(entry).try_collect().await.unwrap()
}

fn by_day(series: &Series, stat: Stat, min_count: usize) -> Series {
    let all = Vec::from_iter(series.clone());
    let days = all.chunk_by(|a, b| a.0 / 4 == b.0 / 4).filter(|day| day.len() >= min_count);
    days.map(|day| {
        let values = day.iter().map(|(_, (value, _))| *value);
        let value = match stat {
            Stat::Mean => values.sum::<f64>() / day.len() as f64,
            Stat::Sum => values.sum(),
            Stat::Min => values.fold(f64::MAX, f64::min),
            Stat::Max => values.fold(f64::MIN, f64::max),
            Stat::Count => day.len() as f64,
            Stat::First => day[0].1.0,
            _ => day[day.len() - 1].1.0,
        };
        (day[0].0 / 4 * 4, (value, day.iter().any(|(_, (_, is_qualified))| *is_qualified)))
    })
    .collect()
}

#[derive(Clone, Debug)]
enum Step {
    Send(i64, i64, BTreeMap<i64, (i8, bool)>),
    Correct(i64, bool),
    Undo(u64),
    Prune,
    Delete,
}

fn step() -> impl Strategy<Value = Step> {
    let readings = btree_map(0..16_i64, (0..4_i8, prop::bool::weighted(0.1)), 0..14);
    prop_oneof![
        8 => (0..12_i64, 1..12_i64, readings).prop_map(|(from, length, all)| Step::Send(from, from + length, all)),
        3 => (0..16_i64, any::<bool>()).prop_map(|(at, withdraws)| Step::Correct(at, withdraws)),
        2 => (1..6_u64).prop_map(Step::Undo),
        1 => Just(Step::Prune),
        1 => Just(Step::Delete),
    ]
}

/// One that does not fit what is stored is refused, and is then no step.
async fn take(target: &dyn Target, series: &str, step: Step) {
    let operation = match step {
        Step::Send(from, to, readings) => {
            let reading = |(&n, &(value, is_qualified)): (&i64, &(i8, bool))| {
                is_qualified
                    .then_some("P")
                    .into_iter()
                    .fold(Reading::new(slot(n), value.into()), Reading::with_qualifier)
            };
            send(
                target,
                series,
                Span::new(slot(from), slot(to)),
                readings.range(from..to).map(reading).collect(),
            )
            .await;
            return;
        }
        Step::Correct(at, withdraws) => {
            let mut fix = Correction::new(series, Span::new(slot(at), slot(at + 3)), "why");
            (fix.withdraw, fix.offset) = (withdraws, (!withdraws).then_some(8.0));
            Operation::Correct(vec![fix])
        }
        Step::Undo(pass) => Operation::Undo(pass),
        Step::Prune => Operation::Prune(Span::ALL.to),
        Step::Delete => Operation::DeleteSource,
    };
    _ = amend(target, source_of(series), operation).await;
}

async fn check(stat: Stat, steps: Vec<(&str, Step, bool)>) {
    let store = MemoryStore::new();
    // What a process leaves that is killed just after its own pass.
    let killed = StoreTarget::new(store.clone());
    let target = Deriving::new(store.clone());
    let mut thick = daily("*/a", stat);
    thick.min_count = Some(2);
    for (name, derivation) in [
        ("z", formula("{weir/a} - 2 * {mill/a}")),
        ("of z", daily("z/*", Stat::Sum)),
        ("thick", thick),
        ("weir daily", daily("weir/*", stat)),
    ] {
        amend(&target, name, Operation::Derive(derivation)).await.unwrap();
    }
    for (series, step, is_killed) in steps {
        if is_killed {
            take(&killed, series, step).await;
            continue;
        }
        // A new process, which catches up before it reads.
        let target = Deriving::new(store.clone());
        target.series(&Pattern::all()).await.unwrap();
        take(&target, series, step).await;

        let [a, b, mill] = [
            stored(&killed, "weir/a").await,
            stored(&killed, "weir/b").await,
            stored(&killed, "mill/a").await,
        ];
        let both = |(n, (x, p)): (&i64, &(f64, bool))| {
            mill.get(n).map(|(y, q)| (*n, (x - 2.0 * y, *p || *q)))
        };
        let z: Series = a.iter().filter_map(both).collect();
        for (name, expected) in [
            ("of z/value", by_day(&z, Stat::Sum, 1)),
            ("z/value", z),
            ("thick/weir/a", by_day(&a, stat, 2)),
            ("thick/mill/a", by_day(&mill, stat, 2)),
            ("weir daily/b", by_day(&b, stat, 1)),
        ] {
            assert_eq!(stored(&killed, name).await, expected, "{name}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn a_derived_series_equals_one_worked_out_from_scratch(
        stat in select(&[Stat::Mean, Stat::Min, Stat::Max, Stat::Sum, Stat::Count, Stat::First, Stat::Last][..]),
        steps in vec((select(&["weir/a", "weir/b", "mill/a"][..]), step(), prop::bool::weighted(0.3)), 1..16),
    ) {
        block_on(check(stat, steps));
    }
}

#[test]
fn a_revision_works_out_only_its_own_period_and_is_named_by_the_result() {
    block_on(async {
        let target = Deriving::new(MemoryStore::new());
        send(&target, "weir/a", Span::ALL, (0..40).map(|n| Reading::new(slot(n), 1.0)).collect())
            .await;
        amend(&target, "daily", Operation::Derive(daily("weir/a", Stat::Mean))).await.unwrap();
        send(&target, "weir/a", Span::new(slot(9), slot(10)), vec![Reading::new(slot(9), 5.0)])
            .await;

        let [last] = &target.passes("daily", 1, 9).await.unwrap()[..] else { panic!() };
        assert_eq!((last.counts.changed, last.counts.unchanged), (1, 0));
        assert_eq!(last.label.as_deref(), Some("weir pass 2"));

        let rename = Operation::RenameSeries { from: "weir/a".into(), to: "weir/stage".into() };
        amend(&target, "weir", rename).await.unwrap();
        assert_eq!(stored(&target, "daily/a").await[&8], (2.0, false));
    });
}

#[test]
fn a_circle_and_a_pass_from_outside_are_refused() {
    block_on(async {
        let target = Deriving::new(MemoryStore::new());
        send(&target, "weir/a", Span::ALL, vec![Reading::new(slot(0), 1.0)]).await;
        let derive =
            async |name, derivation| amend(&target, name, Operation::Derive(derivation)).await;
        derive("one", daily("weir/*", Stat::Max)).await.unwrap();
        derive("two", formula("{one/a} + 1")).await.unwrap();
        for (name, derivation, cause) in [
            ("one", daily("two/*", Stat::Max), "a circle, through: one, two"),
            ("three", daily("three/*", Stat::Max), "a circle"),
            ("weir", daily("mill/*", Stat::Max), "it is not derived"),
            ("three", daily("weir", Stat::Max), "weir/*"),
        ] {
            let error = derive(name, derivation).await.unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        let outside = Pass::whole("two", Span::ALL);
        assert!(target.submit(&outside).await.unwrap_err().to_string().contains("is derived"));

        amend(&target, "two", Operation::StopDeriving).await.unwrap();
        send(&target, "weir/a", Span::ALL, vec![Reading::new(slot(0), 7.0)]).await;
        assert_eq!(
            (stored(&target, "one/a").await[&0].0, stored(&target, "two/value").await[&0].0),
            (7.0, 2.0)
        );
    });
}

#[test]
fn a_result_shows_neither_before_its_inputs_nor_as_a_limit() {
    block_on(async {
        let target = Deriving::new(MemoryStore::new());
        amend(&target, "sum", Operation::Derive(formula("{a/x} - {b/x}"))).await.unwrap();
        for (series, published) in [("a/x", 90), ("b/x", 20)] {
            let limit = vec![Reading::new(slot(0), 0.5).with_qualifier("< P")];
            let mut pass = Pass::partial(source_of(series)).with(Payload::new(series, None, limit));
            pass.published_at = Some(slot(published));
            target.submit(&pass).await.unwrap();
        }
        let before = async |n| {
            target
                .readings(&Query::new("sum/value").view(View::Before(slot(n))))
                .await
                .unwrap()
                .versions
        };
        assert_eq!(before(90).await, []);
        assert_eq!(before(91).await[0].reading.qualifier.as_deref(), Some("P censored"));
    });
}
