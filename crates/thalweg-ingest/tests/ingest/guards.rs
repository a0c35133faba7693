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
    let everything_changed = stage(hours(0, 100), (0..100).map(|n| (n, 2.0)));
    assert_eq!(status_after(first(100), everything_changed).await, Status::Applied);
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
    assert!(other_content.reasons[1].starts_with("the approval is for other content"));
    assert_eq!(submit(first(10), &token).await.status, Status::Applied);

    assert_eq!(submit(first(100), &None).await.counts.new, 90);
    assert_eq!(submit(first(10), &token).await.status, Status::Refused);
}

#[tokio::test]
async fn a_refusal_is_recorded_once_and_stands_until_a_pass_is_accepted() {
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
async fn the_latest_refused_pass_is_kept_for_review_until_another_supersedes_it() {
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
    assert_eq!(target.approve("weir", &earlier).await.unwrap().status, Status::Refused);
    assert_eq!(
        target.approve("weir", &token).await.unwrap().counts,
        counts(0, 0, 10_000, 10_000, 0)
    );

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
