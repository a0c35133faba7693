//! Reading while passes commit.

use futures::StreamExt;

use crate::*;

#[tokio::test]
async fn every_page_of_a_query_is_of_the_state_that_its_first_was() {
    for view in [View::Current, View::History] {
        for read_first in 1..8 {
            let (target, _) = target();
            target.submit(&stage(Span::ALL, (0..8).map(|n| (n, 1.0)))).await.unwrap();
            target.submit(&stage(Span::ALL, (0..8).map(|n| (n, (n % 2) as f64)))).await.unwrap();
            let query = Query::new(STAGE).view(view).limit(2);
            let expected: Vec<_> = query.clone().stream(&target).try_collect().await.unwrap();

            let mut versions = query.stream(&target).map(Result::unwrap);
            let mut found: Vec<_> = versions.by_ref().take(read_first).collect().await;
            target.submit(&stage(Span::ALL, (2..10).map(|n| (n, 3.0)))).await.unwrap();
            found.extend(versions.collect::<Vec<_>>().await);
            assert_eq!(found, expected, "{view:?}, after {read_first}");
        }
    }
}

#[tokio::test]
async fn the_series_of_a_snapshot_are_all_of_one_pass() {
    let (target, _) = target();
    let both = |value| {
        let water = Payload::within("weir/water", Span::ALL, readings([(0, value)]));
        stage(Span::ALL, [(0, value)]).with(water)
    };
    target.submit(&both(1.0)).await.unwrap();
    let mut found = Vec::new();
    for query in snapshot(&target, &Pattern::all(), View::Current).await.unwrap() {
        found.extend(stored(&target, query).await);
        target.submit(&both(2.0)).await.unwrap();
    }
    assert_eq!(found, readings([(0, 1.0), (0, 1.0)]));
}

#[tokio::test]
async fn a_time_stands_for_the_last_pass_that_was_stored_before_it() {
    let (_, store) = target();
    for n in 1..=7 {
        let target = StoreTarget::new(store.clone()).clock(move || hour(n).into());
        target.submit(&stage(hours(0, 1), [(0, n as f64)])).await.unwrap();
    }
    let target = StoreTarget::new(store);
    for n in 0..=9 {
        let [query] = &snapshot(&target, &Pattern::all(), View::Before(hour(n))).await.unwrap()[..]
        else {
            panic!()
        };
        let pass = (n - 1).clamp(0, 7);
        assert_eq!(query.view, View::AsOf(pass as u64));
        assert_eq!(
            stored(&target, query.clone()).await,
            readings((pass > 0).then_some((0, pass as f64)))
        );
    }
    let future = target.readings(&Query::new(STAGE).view(View::AsOf(8))).await;
    assert!(matches!(future, Err(Error::UnknownPass { .. })), "{future:?}");
}

#[tokio::test]
async fn history_tells_a_change_from_a_withdrawal_and_a_return_across_pages() {
    let (target, _) = target();
    for values in
        [&[(0, 1.0), (1, 1.0), (2, 1.0)][..], &[(0, 2.0), (2, 1.0)], &[(0, 2.0), (1, 3.0)]]
    {
        target.submit(&stage(hours(0, 9), values.iter().copied())).await.unwrap();
    }
    let line = |Change { pass, difference, stands, .. }| {
        format!(
            "{pass} {} {}{}",
            difference.word(),
            difference.reading().value,
            if stands { "!" } else { "" }
        )
    };
    let changes: Vec<_> =
        Query::new(STAGE).limit(1).changes(&target).map_ok(line).try_collect().await.unwrap();
    assert_eq!(
        changes.join("; "),
        "1 new 1; 2 changed 2!; 1 new 1; 2 withdrawn 1; 3 new 3!; 1 new 1; 3 withdrawn 1"
    );
}
