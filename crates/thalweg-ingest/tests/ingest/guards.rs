use crate::*;

fn first(count: i64) -> Pass {
    stage(hours(0, 100), (0..count).map(|n| (n, 1.0)))
}

async fn status_after(stored: Pass, sent: Pass) -> Status {
    let (target, _) = target();
    target.submit(&stored).await.unwrap();
    target.submit(&sent).await.unwrap().status
}

#[tokio::test]
async fn a_loss_is_refused_above_15_percent_and_from_five_readings() {
    assert_eq!(status_after(first(100), first(85)).await, Status::Applied);
    assert_eq!(status_after(first(100), first(84)).await, Status::Refused);
    assert_eq!(status_after(first(6), first(2)).await, Status::Applied);
    assert_eq!(status_after(first(6), first(1)).await, Status::Refused);
}

#[tokio::test]
async fn empty_payload_over_stored_readings_is_refused_whatever_the_settings() {
    let (target, _) = target();
    let lenient = with(|options| options.guard = Guard::new(100.0, u64::MAX));
    for (count, status) in [(100, Status::Applied), (1, Status::Applied), (0, Status::Refused)] {
        assert_eq!(target.submit_with(&first(count), &lenient).await.unwrap().status, status);
    }
    let senseless = with(|options| options.guard = Guard::new(f64::NAN, 5));
    let error = target.submit_with(&first(1), &senseless).await.unwrap_err();
    assert!(error.to_string().contains("0 to 100 percent"), "{error}");
    assert_eq!(status_after(first(1), dropping(first(0), &[0])).await, Status::Refused);
    assert_eq!(status_after(first(1), stage(hours(1, 9), [])).await, Status::Unchanged);
}

#[tokio::test]
async fn an_absent_series_refuses_the_whole_pass_unless_it_is_partial() {
    let (target, _) = target();
    let flow = Payload::within("weir/flow", hours(0, 2000), readings((0..1200).map(|n| (n, 5.0))));
    target.submit(&first(3).with(flow)).await.unwrap();

    let mut pass = stage(hours(0, 2000), (0..4).map(|n| (n, 1.0)));
    let report = target.submit(&pass).await.unwrap();
    assert_eq!(report.reasons, ["1 of 2 series is absent: 1,200 readings"]);
    assert_eq!(report.counts, counts(1, 0, 1200, 3, 0));
    assert_eq!(stored(&target, Query::new(STAGE)).await.len(), 3);
    pass.window = None;
    assert_eq!(target.submit(&pass).await.unwrap().counts, counts(1, 0, 0, 3, 0));
}

#[tokio::test]
async fn a_token_approves_only_that_content_on_that_state() {
    let (target, _) = target();
    let submit = async |pass: Pass, token: &Option<String>| {
        target.submit_with(&pass, &approving(token)).await.unwrap()
    };
    submit(first(100), &None).await;
    let token = submit(first(10), &None).await.approve;

    let other_content = submit(first(11), &token).await;
    assert_eq!(other_content.status, Status::Refused);
    assert!(other_content.reasons[1].starts_with("the approval is mistyped or for other content"));
    assert_eq!(submit(first(10), &token).await.status, Status::Applied);

    assert_eq!(submit(first(100), &None).await.counts.new, 90);
    assert_eq!(submit(first(10), &token).await.status, Status::Refused);
}

#[tokio::test]
async fn a_refusal_is_recorded_once_and_stands_until_a_pass_covers_it() {
    let (target, _) = target();
    let standing = async || target.sources(&Pattern::all()).await.unwrap().remove(0).refused;
    target.submit(&first(100)).await.unwrap();
    let mut broken = first(10);
    broken.settings = Some("wrong".into());
    for _ in 0..3 {
        assert_eq!(target.submit(&broken).await.unwrap().pass, Some(2));
    }
    let reason =
        "weir/stage would lose 90 of its 100 readings in the window, which is more than 15%";
    assert_eq!(standing().await.unwrap().reasons, [reason]);
    assert_eq!(target.sources(&Pattern::all()).await.unwrap()[0].settings, None);

    assert_eq!(target.submit(&first(100)).await.unwrap().pass, None);
    assert_eq!(standing().await, None);
    assert_eq!(target.passes("weir", 0, 9).await.unwrap().len(), 2);
}

#[tokio::test]
async fn refused_passes_are_kept_for_review_until_they_are_covered() {
    use thalweg_store::{Scan, Store};
    let (target, store) = target();
    let long = |count| stage(hours(0, 20_000), (0..count).map(|n| (n, 0.1 * n as f64)));
    target.submit(&long(20_000)).await.unwrap();
    assert!(matches!(target.review("weir", 0).await, Err(Error::NoRefusal { .. })));
    let earlier = target.submit(&long(15_000)).await.unwrap().approve.unwrap();
    let token = target.submit(&long(10_000)).await.unwrap().approve.unwrap();

    let review = target.review("weir", 2).await.unwrap();
    assert_eq!((review.approve, review.counts.withdrawn), (Some(token.clone()), 10_000));
    assert_eq!(review.series[0].differences.len(), 2);
    assert_eq!(source(&target).await.refusals, [2, 3]);
    assert_eq!(
        target.approve("weir", &token).await.unwrap().counts,
        counts(0, 0, 10_000, 10_000, 0)
    );

    assert!(matches!(target.approve("weir", &earlier).await, Err(Error::NoRefusal { .. })));

    target.submit(&long(5_000)).await.unwrap();
    assert_eq!(target.submit(&long(10_000)).await.unwrap().status, Status::Unchanged);
    assert!(matches!(target.approve("weir", &token).await, Err(Error::NoRefusal { .. })));
    assert!(store.scan(Scan::new("thalweg/refused", "weir")).await.unwrap().rows.is_empty());
}

#[tokio::test]
async fn a_pass_whose_bookmark_was_moved_is_not_applied() {
    let (target, _) = target();
    let mut bookmark = thalweg_store::Changes::new("polls", "weir").unwrap();
    bookmark.expect(Default::default()).put("page", &1).unwrap();
    let bookmark = with(|options| options.checkpoint = Some(bookmark));
    target.submit_with(&first(2), &bookmark).await.unwrap();

    assert!(matches!(target.submit_with(&first(1), &bookmark).await, Err(Error::Overtaken { .. })));
    assert_eq!(stored(&target, Query::new(STAGE)).await.len(), 2);
}

/// A tide with a slow rise, to two decimals.
fn tide(hour: i64) -> f64 {
    ((hour as f64 / 2.0).sin() * 100.0 + hour as f64).round() / 100.0 + 3.0
}

/// Why the last of these passes is refused, if it is.
async fn reasons(passes: impl IntoIterator<Item = Pass>) -> String {
    let (target, _) = target();
    let mut reasons = Vec::new();
    for pass in passes {
        reasons = target.submit(&pass).await.unwrap().reasons;
    }
    reasons.join("; ")
}

#[tokio::test]
async fn values_that_move_beyond_their_scale_are_refused_and_a_recalibration_is_not() {
    let with = |value: fn(i64) -> f64| stage(hours(0, 100), (0..100).map(|n| (n, value(n))));
    type Curve = fn(i64) -> f64;
    let cases: [(Curve, &str); 9] = [
        (|n| tide(n) * 1.003 + 0.01, ""),
        (|n| if n < 40 { tide(n) * 100.0 } else { tide(n) }, ""),
        (|n| tide(n) * 2.0, "be about 2 times"),
        (|n| (tide(n) * 328.084).round() / 100.0, "be about 3.28 times"),
        (|n| (tide(n) * 2.83).round() / 100.0, "would "),
        (|n| tide(n) * 1.8 - 3.0, "be about 1.8 times what they were, plus -3"),
        (|n| -tide(n), "be about -1 times"),
        (|n| tide(n) + 273.15, "far beyond their spread"),
        (|n| tide(n - 1), "come 60 minutes later"),
    ];
    for (value, cause) in cases {
        let found = reasons([with(tide), with(value)]).await;
        assert!(found.contains(cause) && found.is_empty() == cause.is_empty(), "{cause}: {found}");
    }

    let rain = |n| if n % 7 == 0 { tide(n) } else { 0.0 };
    let slow = |n: i64| ((n as f64 / 15.0).sin() * 4.0).round();
    let pass = |value: &dyn Fn(i64) -> f64| stage(hours(0, 100), (0..100).map(|n| (n, value(n))));
    for (old, new, cause) in [
        (pass(&rain), pass(&|n| rain(n) * 2.0), "about 2 times"),
        (pass(&rain), pass(&|n| rain(n + 2)), "120 minutes earlier"),
        (pass(&slow), pass(&|n| slow(n - 1)), "60 minutes later"),
        (pass(&slow), pass(&|n| slow(n) + f64::from((20..40).contains(&n))), ""),
        (pass(&|_| 0.3), pass(&|_| 0.32), ""),
    ] {
        let found = reasons([old, new]).await;
        assert!(found.contains(cause) && found.is_empty() == cause.is_empty(), "{cause}: {found}");
    }

    let two = |a: fn(i64) -> f64, b: fn(i64) -> f64| {
        with(a).with(Payload::within(
            "weir/tail",
            hours(0, 100),
            readings((0..100).map(|n| (n, b(n)))),
        ))
    };
    let swapped =
        reasons([two(tide, |n| tide(n) - 0.02), two(|n| tide(n) - 0.02, |n| tide(n.max(1)))]).await;
    assert!(swapped.contains("weir/stage would become those of weir/tail"), "{swapped}");
}

#[tokio::test]
async fn an_old_copy_is_refused_unless_it_has_news_or_its_pass_was_undone() {
    let version = |values: &[f64]| stage(hours(0, 9), (0..).zip(values.to_vec()));
    let (old, new) = (version(&[1.0, 2.0, 3.0]), version(&[1.1, 2.1, 3.0]));
    let found = reasons([old.clone(), new.clone(), old.clone()]).await;
    assert!(found.contains("would put 2 readings back as they were after pass 1"), "{found}");
    assert_eq!(reasons([old.clone(), new.clone(), version(&[1.0, 2.0, 3.0, 4.0])]).await, "");

    let (target, _) = target();
    target.submit(&old).await.unwrap();
    target.submit(&new).await.unwrap();
    amend(&target, Operation::Undo(2)).await.unwrap();
    assert_eq!(target.submit(&new).await.unwrap().status, Status::Applied);
}

#[tokio::test]
async fn a_missing_run_and_a_reset_clock_are_refused_however_small_a_share() {
    let days = |kept: fn(i64) -> bool| {
        stage(Span::ALL, (0..1000).filter(|&n| kept(n)).map(|n| (n * 24, 1.0)))
    };
    let found = reasons([days(|_| true), days(|n| !(500..549).contains(&n))]).await;
    assert!(found.contains("would lose 49 readings in a row"), "{found}");
    assert_eq!(reasons([days(|_| true), days(|n| n % 20 > 0)]).await, "");

    let reset = stage(Span::ALL, [(-492_000, 1.0), (2, 1.0), (3, 1.0)]);
    let found = reasons([stage(hours(0, 2), [(0, 1.0), (1, 1.0)]), reset]).await;
    assert!(found.contains("as after a clock is reset"), "{found}");
}

/// Eight analytes, each with these samples.
fn batch(samples: impl Fn(usize) -> Vec<i64>) -> Pass {
    (0..8).fold(Pass::whole("weir", hours(0, 9)), |pass, analyte| {
        let results = readings(samples(analyte).into_iter().map(|n| (n, 1.0)));
        pass.with(Payload::within(format!("weir/{analyte}"), hours(0, 9), results))
    })
}

#[tokio::test]
async fn a_loss_spread_over_many_series_is_refused_unless_the_source_never_withdraws() {
    let (target, _) = target();
    target.submit(&batch(|_| vec![1, 2])).await.unwrap();
    let report = target.submit(&batch(|_| vec![3])).await.unwrap();
    assert!(report.reasons[0].starts_with("the source would lose 16 of its 16 readings"));

    let adding = with(|options| options.guard.never_withdraw = Some(true));
    assert_eq!(
        target.submit_with(&batch(|_| vec![3]), &adding).await.unwrap().counts,
        counts(8, 0, 0, 0, 16)
    );
    assert_eq!(target.submit(&batch(|_| vec![4])).await.unwrap().counts, counts(8, 0, 0, 0, 24));
}

#[tokio::test]
async fn a_source_remembers_its_guard_and_a_pass_may_set_another() {
    let (target, _) = target();
    amend(&target, Operation::SetGuard(Guard::new(50.0, 5))).await.unwrap();
    target.submit(&first(100)).await.unwrap();
    let strict = with(|options| options.guard.max_loss = Some(15.0));
    assert_eq!(target.submit_with(&first(60), &strict).await.unwrap().status, Status::Refused);
    assert_eq!(target.submit(&first(60)).await.unwrap().status, Status::Applied);
}

#[tokio::test]
async fn refusals_outlast_passes_of_other_dates_and_are_decided_one_by_one() {
    let (target, _) = target();
    let month = |n: i64, count| {
        stage(hours(n * 20, n * 20 + 20), (n * 20..n * 20 + count).map(|n| (n, 1.0)))
    };
    let mut tokens = Vec::new();
    for pass in [
        month(0, 20),
        month(1, 20),
        month(2, 20),
        month(0, 5),
        month(1, 5),
        month(2, 5),
        month(3, 20),
    ] {
        tokens.extend(target.submit(&pass).await.unwrap().approve);
    }
    assert_eq!(source(&target).await.refusals, [4, 5, 6]);

    assert_eq!(target.approve("weir", &tokens[0]).await.unwrap().counts.withdrawn, 15);
    let reject = |pass| amend(&target, Operation::Reject { pass, series: Vec::new() });
    assert!(reject(None).await.unwrap_err().to_string().contains("say which: pass 5,6"));
    reject(Some(6)).await.unwrap();
    assert_eq!(source(&target).await.refused.unwrap().pass, 5);
    assert_eq!(target.passes("weir", 5, 1).await.unwrap()[0].status, Status::Rejected);

    // Two passes cover it between them.
    for (from, to, standing) in [(20, 30, 1), (30, 40, 0)] {
        target.submit(&stage(hours(from, to), (from..to).map(|n| (n, 1.0)))).await.unwrap();
        assert_eq!(source(&target).await.refusals.len(), standing);
    }
}

#[tokio::test]
async fn a_refusal_is_approved_and_rejected_series_by_series() {
    let (target, _) = target();
    target.submit(&batch(|_| (0..8).collect())).await.unwrap();
    let mut revised = batch(|analyte| if analyte < 2 { vec![0] } else { (0..9).collect() });
    stamp(&mut revised).unwrap();
    let token = target.submit(&revised).await.unwrap().approve;
    let only = |pattern: &str| vec![pattern.parse().unwrap()];

    let approve =
        |series| amend(&target, Operation::Approve { pass: None, token: token.clone(), series });
    assert!(
        approve(only("9")).await.unwrap_err().to_string().contains("no series of the refused pass")
    );
    assert_eq!(approve(only("weir/0")).await.unwrap().counts, counts(0, 0, 7, 1, 0));
    amend(&target, Operation::Reject { pass: None, series: only("1") }).await.unwrap();
    assert_eq!(source(&target).await.refusals, [2]);
    // The same file again opens nothing that is decided.
    assert_eq!(target.submit(&revised).await.unwrap().pass, Some(2));
    assert_eq!(approve(Vec::new()).await.unwrap().counts, counts(6, 0, 0, 48, 0));
    assert_eq!(source(&target).await.refused, None);
    assert_eq!(stored(&target, Query::new("weir/1")).await.len(), 8);
}

#[tokio::test]
async fn a_pass_that_ends_before_the_last_harms_nothing_and_says_so() {
    let (target, _) = target();
    let up_to = |end| stage(Span::covering(hour(0), hour(end)), (0..=end).map(|n| (n, 1.0)));
    target.submit(&up_to(9)).await.unwrap();
    amend(&target, correct(hours(0, 1), |it| it.withdraw = true)).await.unwrap();
    let report = target.submit(&up_to(4)).await.unwrap();
    assert_eq!(report.status, Status::Unchanged);
    assert!(
        report.warnings[0]
            .starts_with("it ends at 2026-03-01T04:00:00Z, before the source's last file did")
    );
}

#[tokio::test]
async fn a_refusal_that_would_start_a_series_is_not_covered_by_a_pass_without_it() {
    let (target, _) = target();
    target.submit(&first(4)).await.unwrap();
    let other = Payload::within("weir/flow", hours(0, 100), readings([(0, 5.0)]));
    target.submit(&Pass::whole("weir", hours(0, 100)).with(other.clone())).await.unwrap();
    target.submit(&first(4)).await.unwrap();
    assert_eq!(source(&target).await.refusals, [2]);
    let report = target.submit(&first(4).with(other)).await.unwrap();
    assert_eq!(report.warnings.last().unwrap(), "it covers refused pass 2, which no longer stands");
}

#[tokio::test]
async fn a_replacement_that_brings_back_less_than_it_takes_is_refused() {
    let (target, _) = target();
    target.submit(&first(50)).await.unwrap();
    let replacing = with(|options| options.replace = vec![1]);
    let report =
        target.submit_with(&stage(hours(200, 201), [(200, 1.0)]), &replacing).await.unwrap();
    assert!(report.reasons[0].starts_with("what it replaces has 49 readings more"), "{report:?}");
}
