//! Corrections and undos, in what the model of passes leaves out.

use crate::*;

#[tokio::test]
async fn a_drift_runs_from_one_offset_to_the_other_in_tidy_numbers() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 9), (0..6).map(|n| (n, 0.1)))).await.unwrap();
    let drift = correct(hours(0, 4), |it| (it.offset, it.offset_end) = (Some(0.0), Some(0.8)));
    amend(&target, drift).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE)).await, [0.1, 0.3, 0.5, 0.7, 0.1, 0.1]);

    amend(&target, correct(hours(4, 9), |it| (it.scale, it.offset) = (Some(3.0), Some(-0.3))))
        .await
        .unwrap();
    assert_eq!(values(&target, Query::new(STAGE).within(hours(4, 9))).await, [0.0, 0.0]);
}

#[tokio::test]
async fn a_detection_limit_keeps_its_sign_under_a_qualifier_and_loses_it_with_its_value() {
    let (target, _) = target();
    let mut pass = stage(hours(0, 9), [(0, 0.05), (1, 0.2)]);
    pass.series[0].readings.edit(|all| all[0].qualifier = Some("<".into()));
    target.submit(&pass).await.unwrap();
    amend(&target, correct(hours(0, 9), |it| it.qualifier = Some("ice".into()))).await.unwrap();
    let shown = stored(&target, Query::new(STAGE)).await;
    assert_eq!(
        [&shown[0], &shown[1]].map(|one| one.qualifier.as_deref()),
        [Some("< ice"), Some("ice")]
    );
    amend(&target, correct(hours(0, 1), |it| it.value = Some(0.07))).await.unwrap();
    assert_eq!(stored(&target, Query::new(STAGE)).await[0].qualifier.as_deref(), Some("ice"));
}

#[tokio::test]
async fn a_correction_that_would_miss_or_makes_no_sense_says_why_and_writes_nothing() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 9), [(0, 1.0), (1, 2.0)])).await.unwrap();
    type Set = fn(&mut Correction);
    let cases: [(Span, Set, &str); 8] = [
        (hours(5, 6), |it| it.value = Some(1.0), "give --add"),
        (hours(5, 6), |it| it.withdraw = true, "has no reading in"),
        (hours(0, 2), |it| it.value = Some(1.0), "a value is for one reading"),
        (hours(0, 1), |_| {}, "needs a value, a withdrawal"),
        (hours(0, 1), |it| (it.withdraw, it.reason) = (true, " ".into()), "needs a reason"),
        (hours(0, 1), |it| it.scale = Some(f64::NAN), "must be finite"),
        (Span::ALL, |it| (it.offset, it.offset_end) = (Some(0.0), Some(1.0)), "both ends"),
        (hours(0, 1), |it| (it.withdraw, it.series) = (true, "weir/flow".into()), "no series"),
    ];
    for (span, set, cause) in cases {
        let error = amend(&target, correct(span, set)).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(target.passes("weir", 0, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_history_has_both_sides() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 9), [(0, 9.9)])).await.unwrap();
    amend(&target, correct(hours(0, 1), |it| it.value = Some(1.3))).await.unwrap();
    target.submit(&stage(hours(0, 9), [(0, 1.4)])).await.unwrap();
    assert_eq!(source(&target).await.contested, 1);
    amend(&target, Operation::Drop(vec!["weir:1".into()])).await.unwrap();
    assert_eq!(source(&target).await.contested, 0);

    let (steps, _) = timeline(&target, STAGE, Span::ALL).await.unwrap();
    let told = steps.map_ok(|Step { pass, change, value, author, .. }| {
        format!("{pass} {change} {} {}", value.unwrap(), author.as_deref().unwrap_or("-"))
    });
    assert_eq!(
        told.try_collect::<Vec<_>>().await.unwrap(),
        [
            "1 new 9.9 -",
            "2 corrected 1.3 ana",
            "3 changed 1.4 -",
            "3 corrected 1.3 ana",
            "4 restored 1.4 -"
        ]
    );
}

#[tokio::test]
async fn an_undo_tells_of_the_later_passes_that_stand_and_happens_once() {
    let (target, _) = target();
    for sent in [[1.0, 1.0], [2.0, 2.0], [2.0, 3.0]] {
        target.submit(&stage(hours(0, 9), (0..).zip(sent))).await.unwrap();
    }
    let report = amend(&target, Operation::Undo(2)).await.unwrap();
    assert_eq!(values(&target, Query::new(STAGE)).await, [1.0, 3.0]);
    assert_eq!(report.warnings[0], "a later pass changed 1 reading too, and that stands: pass 3");
    let again = amend(&target, Operation::Undo(2)).await.unwrap_err();
    assert_eq!(again.to_string(), "pass 4 has already taken back pass 2");
}

#[tokio::test]
async fn the_same_correction_again_adds_no_offset_twice() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 9), [(0, 3.0)])).await.unwrap();
    for status in [Status::Applied, Status::Unchanged] {
        let report =
            amend(&target, correct(hours(0, 9), |it| it.offset = Some(1.0))).await.unwrap();
        assert_eq!((report.status, values(&target, Query::new(STAGE)).await), (status, vec![4.0]));
    }
}
