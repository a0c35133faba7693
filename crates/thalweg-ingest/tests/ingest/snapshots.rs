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
    for query in snapshot(&target, &Pattern::all()).await.unwrap() {
        found.extend(stored(&target, query).await);
        target.submit(&both(2.0)).await.unwrap();
    }
    assert_eq!(found, readings([(0, 1.0), (0, 1.0)]));
}
