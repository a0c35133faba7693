//! Joining series, and renaming and deleting sources.

use thalweg_store::{Partitions, Scan, Store};

use crate::*;

const LEVEL: &str = "weir/Lvl_Avg";

fn level(window: Span, values: impl IntoIterator<Item = (i64, f64)>) -> Pass {
    Pass::whole("weir", window).with(Payload::within(LEVEL, window, readings(values)))
}

fn join() -> Operation {
    Operation::JoinSeries { from: LEVEL.into(), to: STAGE.into() }
}

#[tokio::test]
async fn a_new_loggers_column_is_noticed_and_joined_with_its_history() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 2), [(0, 1.0), (1, 1.1)])).await.unwrap();
    let report = target.submit(&level(hours(2, 4), [(2, 1.2), (3, 1.3)])).await.unwrap();
    assert!(
        report.warnings[0].contains("lacks \"weir/stage\"")
            && report.warnings[0].contains("series join")
    );
    target.submit(&level(hours(2, 4), [(2, 1.2), (3, 1.4)])).await.unwrap();

    amend(&target, join()).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE).view(View::AsOf(2))).await, [1.0, 1.1, 1.2, 1.3]);
    let gone = target.readings(&Query::new(LEVEL)).await.unwrap_err();
    assert!(matches!(gone, Error::Renamed { to, .. } if to == STAGE));

    // A file may have both columns, each for its own period.
    let both = level(hours(0, 5), [(2, 1.2), (3, 1.4), (4, 1.5)]);
    let both = both.with(Payload::within(STAGE, hours(0, 5), readings([(0, 1.0), (1, 1.1)])));
    assert_eq!(target.submit(&both).await.unwrap().counts, counts(1, 0, 0, 4, 0));
    let [only] = &target.series(&Pattern::all()).await.unwrap()[..] else { panic!() };
    assert_eq!(
        (&only.aliases[0], only.first, only.last),
        (&LEVEL.to_owned(), Some(hour(0)), Some(hour(4)))
    );
}

#[tokio::test]
async fn a_join_keeps_what_only_the_new_series_had_at_the_time() {
    let (target, _) = target();
    target.submit(&level(hours(0, 2), [(0, 1.0), (1, 1.1)])).await.unwrap();
    let both = level(hours(0, 3), [(0, 1.0), (1, 1.1)]);
    let both =
        both.with(Payload::within(STAGE, hours(0, 3), readings([(0, 1.0), (1, 1.1), (2, 1.2)])));
    target.submit(&both).await.unwrap();

    amend(&target, join()).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE).view(View::AsOf(1))).await, [1.0, 1.1]);
    amend(&target, Operation::Undo(2)).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE)).await, [1.0, 1.1]);
}

#[tokio::test]
async fn a_reading_that_shows_through_after_a_join_is_not_lost_to_an_undo() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 1), [(0, 99.0)])).await.unwrap();
    let mut overlapping = level(hours(0, 1), [(0, 20.0)]);
    overlapping.window = None;
    target.submit(&overlapping).await.unwrap();
    amend(&target, Operation::Undo(1)).await.unwrap();
    assert!(amend(&target, join()).await.unwrap().warnings[0].contains("no earlier pass"));

    assert_eq!(values(&target, Query::new(STAGE).view(View::FirstRelease)).await, [20.0]);
    let revised = target.submit(&stage(hours(0, 1), [(0, 21.0)])).await.unwrap();
    amend(&target, Operation::Undo(revised.pass.unwrap())).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE)).await, [20.0]);
    assert!(amend(&target, Operation::Undo(2)).await.unwrap_err().to_string().contains("joined"));
    amend(&target, Operation::Revert(1)).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE)).await, [99.0]);
}

#[tokio::test]
async fn a_decision_on_some_series_is_for_those_alone_and_no_rename_undoes_it() {
    let (target, _) = target();
    let both = |count| {
        let values = || (0..count).map(|n| (n, 1.0));
        stage(hours(0, 9), values()).with(Payload::within(
            "weir/water",
            hours(0, 9),
            readings(values()),
        ))
    };
    target.submit(&both(9)).await.unwrap();
    let token = target.submit(&both(1)).await.unwrap().approve;
    let series = vec!["w*".parse().unwrap()];
    amend(&target, Operation::Approve { pass: None, token, series }).await.unwrap();
    assert_eq!(values(&target, Query::new("weir/water")).await.len(), 1);
    assert_eq!(values(&target, Query::new(STAGE)).await.len(), 9);

    let rename = Operation::RenameSeries { from: "weir/water".into(), to: "weir/t".into() };
    assert!(amend(&target, rename).await.unwrap_err().to_string().contains("decided in part"));
}

#[tokio::test]
async fn a_series_with_no_row_left_is_renamed_all_the_same() {
    let (target, _) = target();
    target.submit(&level(hours(0, 2), [(0, 1.0)])).await.unwrap();
    let all = approving(&Some(SubmitOptions::APPROVE_ALL.into()));
    target.submit_with(&level(hours(0, 2), []), &all).await.unwrap();
    amend(&target, Operation::Prune(Span::ALL.to)).await.unwrap();
    amend(&target, Operation::RenameSeries { from: LEVEL.into(), to: STAGE.into() }).await.unwrap();
    let [only] = &target.series(&Pattern::all()).await.unwrap()[..] else { panic!() };
    assert_eq!(only.name, STAGE);
}

#[tokio::test]
async fn series_are_not_joined_where_one_would_spoil_the_other() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 2), [(0, 1.0)])).await.unwrap();
    target.submit(&level(hours(2, 4), [(2, 1.2)])).await.unwrap();
    amend(&target, correct(hours(0, 9), |it| it.offset = Some(0.5))).await.unwrap();
    let refusal = async || amend(&target, join()).await.unwrap_err().to_string();
    assert!(refusal().await.contains("correction weir:1 would reach"));

    amend(&target, Operation::Undo(3)).await.unwrap();
    let mut overlapping = level(hours(0, 1), [(0, 7.0)]);
    overlapping.window = None;
    target.submit(&overlapping).await.unwrap();
    assert!(refusal().await.contains("differ at 2026-03-01T00:00:00Z; undo the pass"));
    amend(&target, Operation::Undo(5)).await.unwrap();
    amend(&target, join()).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE)).await, [1.0, 1.2]);
}

#[tokio::test]
async fn a_deleted_source_leaves_no_row_and_its_name_starts_afresh() {
    let (target, store) = target();
    target.submit(&stage(hours(0, 9), (0..9).map(|n| (n, 1.0)))).await.unwrap();
    target.submit(&stage(hours(0, 9), (1..9).map(|n| (n, 1.0)))).await.unwrap();
    amend(&target, correct(hours(1, 2), |it| it.withdraw = true)).await.unwrap();
    amend(&target, Operation::Undo(2)).await.unwrap();
    target.submit(&stage(hours(0, 1), [(0, 5.0)])).await.unwrap();
    let moved = stage(hours(1, 2), [(1, 5.0)]);
    target.submit_with(&moved, &with(|options| options.replace = vec![5])).await.unwrap();
    target.submit(&stage(hours(0, 9), [])).await.unwrap();

    assert_eq!(amend(&target, Operation::DeleteSource).await.unwrap().counts.withdrawn, 8);
    let private =
        "history raw restored sources series passes corrections undoings refused contents";
    for table in private.split(' ').map(|name| format!("thalweg/{name}")).chain(["readings".into()])
    {
        for partition in store.partitions(Partitions::new(&table, Pattern::all())).await.unwrap() {
            assert!(
                store.scan(Scan::new(&table, partition.scope)).await.unwrap().rows.is_empty(),
                "{table}"
            );
        }
    }
    assert_eq!(target.series(&Pattern::all()).await.unwrap(), []);
    assert_eq!(target.sources(&Pattern::all()).await.unwrap(), []);
    assert_eq!(target.submit(&stage(hours(0, 9), [(1, 2.0)])).await.unwrap().pass, Some(1));
    assert_eq!(values(&target, Query::new(STAGE).view(View::History)).await, [2.0]);
}

#[tokio::test]
async fn a_pass_for_a_renamed_source_is_told_the_new_name() {
    let (target, _) = target();
    let pass = stage(hours(0, 9), [(0, 1.0)]);
    target.submit(&pass).await.unwrap();
    amend(&target, Operation::RenameSource("mill".into())).await.unwrap();
    assert_eq!(
        target.submit(&pass).await.unwrap_err().to_string(),
        r#""weir" has been renamed to "mill""#
    );
    amend(&target, Operation::DeleteSource).await.unwrap();
    assert_eq!(target.submit(&pass).await.unwrap().pass, Some(1));
    assert_eq!(values(&target, Query::new("mill/stage")).await, [1.0]);
}

#[tokio::test]
async fn the_last_time_is_found_again_when_a_long_series_loses_its_end() {
    let (target, _) = target();
    target.submit(&stage(Span::ALL, (0..3000).chain([90_000]).map(|n| (n, 1.0)))).await.unwrap();
    amend(&target, correct(hours(90_000, 90_001), |it| it.withdraw = true)).await.unwrap();
    assert_eq!(target.series(&Pattern::all()).await.unwrap()[0].last, Some(hour(2999)));
}

#[tokio::test]
async fn a_stated_unit_gives_way_to_a_persons() {
    let (target, _) = target();
    let unit_after = async |stated: &str| {
        let mut pass = stage(hours(0, 9), [(0, 1.0)]);
        pass.series[0].unit = Some(stated.into());
        target.submit(&pass).await.unwrap();
        target.series(&Pattern::all()).await.unwrap().remove(0).metadata.unit.unwrap()
    };
    assert_eq!([unit_after("m").await, unit_after("ft").await], ["m", "ft"]);
    let mut metadata = Metadata::default();
    metadata.unit = Some("feet".into());
    amend(&target, Operation::Describe { series: STAGE.into(), metadata }).await.unwrap();
    assert_eq!(unit_after("Ft").await, "feet");
}
