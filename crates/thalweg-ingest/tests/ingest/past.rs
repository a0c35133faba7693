//! Dated and named passes, first releases, and pruning.

use proptest::{collection::vec, option, prelude::*};

use crate::*;

/// A pass that was published at this hour, with a value or none for each hour from 0.
fn version(at: i64, values: &[Option<u8>]) -> Pass {
    let sent = (0..).zip(values).filter_map(|(n, value)| Some((n, f64::from((*value)?))));
    let mut pass = stage(hours(0, 9), sent);
    pass.published_at = Some(hour(at));
    pass
}

async fn load(target: &impl Target, pass: Pass) -> Report {
    target.submit_with(&pass, &approving(&Some(SubmitOptions::APPROVE_ALL.into()))).await.unwrap()
}

#[tokio::test]
async fn a_dated_pass_is_read_by_its_date_and_cannot_come_before_the_last() {
    let (target, _) = target();
    load(&target, version(100, &[Some(1)])).await;
    assert_eq!(target.submit(&version(900, &[])).await.unwrap().status, Status::Refused);
    load(&target, version(200, &[Some(2)])).await;
    let before = |at| values(&target, Query::new(STAGE).view(View::Before(hour(at))));
    assert_eq!(
        [before(100).await, before(200).await, before(201).await],
        [vec![], vec![1.0], vec![2.0]]
    );

    let early = target.submit(&version(150, &[Some(3)])).await.unwrap_err();
    assert!(matches!(early, Error::DatedTooEarly { last, .. } if last == hour(200)), "{early}");
    assert!(
        target
            .submit(&version(9_000_000, &[Some(3)]))
            .await
            .unwrap_err()
            .to_string()
            .contains("not in the past")
    );

    // A person's pass is no bar, though what follows it cannot take effect before it.
    amend(&target, correct(hours(0, 1), |it| it.offset = Some(10.0))).await.unwrap();
    assert!(
        load(&target, version(300, &[Some(3)])).await.warnings[0].starts_with("it takes effect at")
    );
    assert_eq!(before(301).await, [2.0]);
}

#[tokio::test]
async fn a_first_release_is_the_sources_own_and_not_of_a_pass_that_was_undone() {
    let (target, _) = target();
    load(&target, version(1, &[Some(1), Some(1)])).await;
    load(&target, version(2, &[Some(2), None, Some(9)])).await;
    amend(&target, Operation::Undo(2)).await.unwrap();
    amend(&target, correct(hours(0, 1), |it| it.value = Some(7.0))).await.unwrap();
    let mut later = version(3, &[Some(3), None, Some(3), Some(3)]);
    later.published_at = None;
    load(&target, later).await;
    assert_eq!(
        values(&target, Query::new(STAGE).view(View::FirstRelease).limit(1)).await,
        [1.0, 1.0, 3.0, 3.0]
    );

    let report = compare(&target, "weir", [View::AsOf(1), View::Current], 9).await.unwrap();
    assert_eq!((report.counts, report.series[0].differences.len()), (counts(2, 1, 1, 0, 0), 4));
    amend(&target, Operation::Prune(Span::ALL.to)).await.unwrap();
    assert!(matches!(
        target.readings(&Query::new(STAGE).view(View::FirstRelease)).await,
        Err(Error::Pruned { .. })
    ));
}

/// Two stores take the same steps, and only one is pruned.
async fn check_pruning(versions: Vec<Vec<Option<u8>>>, named: u64, cut: i64, undone: Vec<u64>) {
    let (whole, pruned) = (target().0, target().0);
    for target in [&whole, &pruned] {
        for (at, values) in (0..).zip(&versions) {
            load(target, version(at, values)).await;
        }
        _ = amend(target, correct(hours(0, 1), |it| it.offset = Some(10.0))).await;
        _ = amend(target, Operation::Undo(undone[0])).await;
    }
    let has_name = amend(&pruned, Operation::NamePass { name: "report".into(), pass: Some(named) })
        .await
        .is_ok();
    let Ok(report) = amend(&pruned, Operation::Prune(hour(cut))).await else { return };
    let history =
        async |target| stored(target, Query::new(STAGE).view(View::History)).await.len() as u64;
    assert!(history(&whole).await - history(&pruned).await <= report.counts.withdrawn);

    for operation in
        [Operation::Undo(undone[1]), Operation::Revert(named), Operation::Undo(undone[2])]
    {
        if amend(&pruned, operation.clone()).await.is_ok() {
            amend(&whole, operation).await.unwrap();
        }
    }
    for record in whole.passes("weir", 0, 99).await.unwrap() {
        let query = Query::new(STAGE).view(View::AsOf(record.pass));
        match pruned.readings(&query).await {
            Ok(_) => assert_eq!(stored(&pruned, query.clone()).await, stored(&whole, query).await),
            Err(Error::Pruned { .. }) => {
                assert!(record.since() < hour(cut) && !(has_name && record.pass == named))
            }
            Err(error) => panic!("{error}"),
        }
    }
}

proptest! {
    #[test]
    fn after_pruning_a_read_is_right_or_is_an_error(
        versions in vec(vec(option::weighted(0.8, 0..3_u8), 4), 2..7),
        named in 1..5_u64,
        cut in 0..7_i64,
        undone in vec(1..9_u64, 3),
    ) {
        futures::executor::block_on(check_pruning(versions, named, cut, undone));
    }
}

#[tokio::test]
async fn what_a_replacement_only_restored_goes_with_the_pass_that_said_it() {
    let (target, _) = target();
    for value in [10.0, 77.0, 20.0] {
        target.submit(&stage(hours(0, 1), [(0, value)])).await.unwrap();
    }
    let moved = stage(hours(1, 2), [(1, 20.0)]);
    target.submit_with(&moved, &with(|options| options.replace = vec![3])).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE)).await, [77.0, 20.0]);
    amend(&target, Operation::Undo(2)).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE)).await, [10.0, 20.0]);
    amend(&target, Operation::Undo(1)).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE).view(View::FirstRelease)).await, [20.0]);
}
