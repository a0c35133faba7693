//! Every rule of `Feed` that a script can express, on a scripted feed and on a real one.

use crate::{wakers::watch, *};

/// A feed, and how units come into it.
struct Stage {
    feed: Arc<dyn Feed>,
    script: Option<FeedScript>,
}

impl Stage {
    fn both() -> [Self; 2] {
        let (scripted, script) = scripted_feed();
        [
            Self { feed: Arc::new(scripted), script: Some(script) },
            Self { feed: Arc::new(MemoryFeed::new()), script: None },
        ]
    }

    fn deliver(&self, id: &str) {
        match &self.script {
            Some(script) => _ = script.deliver(unit(id, 0)),
            None => assert_eq!(self.feed.publish(unit(id, 0)).poll(), Some(Ok(()))),
        }
    }

    /// Takes a unit whose delivery has ended once more.
    async fn again(&self, receipt: Receipt) -> Delivery {
        match &self.script {
            Some(script) => _ = script.redeliver(receipt),
            None => sleep(seconds(5)).await,
        }
        self.next()
    }

    fn next(&self) -> Delivery {
        self.feed.receive(1).unwrap().remove(0)
    }

    /// What each call that takes a receipt says of this one.
    fn answers(&self, receipt: Receipt) -> [Option<FeedErrorKind>; 5] {
        let feed = &self.feed;
        let retry = feed.fail_with(receipt, "late", Retry::Never);
        [
            feed.renew(receipt),
            feed.acknowledge(receipt),
            feed.fail(receipt, "late"),
            retry,
            feed.hand_back(receipt),
        ]
        .map(|answer| answer.err().map(|error| error.kind))
    }
}

#[tokio::test(start_paused = true)]
async fn the_waker_is_signalled_when_there_is_more_to_receive() {
    for stage in Stage::both() {
        let old = watch(&*stage.feed);
        assert!(!old(), "nothing is ready");
        stage.deliver("a");
        assert!(old(), "a unit became ready");
        let new = watch(&*stage.feed);
        assert!(new(), "one is ready already");
        stage.deliver("b");
        assert!(new() && !old(), "the newest waker wins");
        for (max, ids, signals) in [(0, "", false), (1, "a", true), (9, "b", false), (9, "", false)]
        {
            let taken: String =
                stage.feed.receive(max).unwrap().into_iter().map(|one| one.unit.id).collect();
            assert_eq!((&*taken, new()), (ids, signals), "receive({max})");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_receipt_settles_once_and_only_a_failure_costs_an_attempt() {
    type Settle = fn(&dyn Feed, Receipt) -> Result<(), FeedError>;
    let ways: [(Settle, u32); 4] = [
        (|feed, receipt| feed.hand_back(receipt), 1),
        (|feed, receipt| feed.fail_with(receipt, "busy", Retry::Uncounted(seconds(1))), 1),
        (|feed, receipt| feed.fail(receipt, "bad"), 2),
        (|feed, receipt| feed.fail_with(receipt, "bad", Retry::After(seconds(1))), 3),
    ];
    for stage in Stage::both() {
        stage.deliver("a");
        let mut receipt = stage.next().receipt;
        for (settle, attempt) in ways {
            assert_eq!(stage.feed.origin(receipt).number, Some(1));
            stage.feed.renew(receipt).and(settle(&*stage.feed, receipt)).unwrap();
            let next = stage.again(receipt).await;
            assert_eq!(
                (next.deliveries, stage.answers(receipt)),
                (attempt, [Some(FeedErrorKind::Gone); 5])
            );
            receipt = next.receipt;
        }
        stage.feed.acknowledge(receipt).unwrap();
        assert_eq!(stage.answers(receipt), [Some(FeedErrorKind::Gone); 5]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_feed_that_stops_gives_no_more_and_once_closed_only_publishes() {
    for stage in Stage::both() {
        ["a", "b", "c"].into_iter().for_each(|id| stage.deliver(id));
        let [finished, unfinished] = [stage.next().receipt, stage.next().receipt];
        stage.feed.stop_receiving();
        assert_eq!((stage.feed.receive(9), stage.feed.acknowledge(finished)), (Ok(vec![]), Ok(())));

        stage.feed.close(seconds(1)).unwrap().await.unwrap();
        assert_eq!(stage.answers(unfinished), [Some(FeedErrorKind::Fatal); 5]);
        assert_eq!(stage.feed.receive(1), Err(FeedError::closed()));
        assert_eq!(stage.feed.publish(unit("d", 0)).await, Ok(()));
        assert_eq!(stage.feed.publish(unit("", 0)).await.unwrap_err().kind, FeedErrorKind::Refused);

        assert!(watch(&*stage.feed)(), "another worker may take it up");
        assert_eq!(stage.answers(unfinished), [Some(FeedErrorKind::Gone); 5]);
        assert_eq!(stage.next().deliveries, 1);
    }
}
