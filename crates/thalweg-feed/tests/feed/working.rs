use parking_lot::Mutex;

use crate::*;

#[tokio::test(start_paused = true)]
async fn each_outcome_of_a_handler_is_settled_once() {
    let mut section = section();
    section.handler_timeout = Some(seconds(5));
    let (worker, script) = Worker::obeying(section);
    let [ok, fail, panic, slow] = [("ok", 1), ("fail", 2), ("panic", 3), ("slow", 9)]
        .map(|(id, takes)| script.deliver(unit(id, takes)));
    sleep(seconds(60)).await;
    assert_eq!(script.acknowledged(), [ok]);
    let reasons =
        [(fail, "it went wrong"), (panic, "panicked: out of 1"), (slow, "timed out after 5s")];
    assert_eq!(script.failed(), reasons.map(|(receipt, reason)| (receipt, reason.to_owned())));
    assert_eq!((worker.stop().await, script.gone()), (Ok([1, 3, 0, 0]), vec![]));
}

#[tokio::test(start_paused = true)]
async fn concurrency_is_bounded_and_a_full_or_idle_worker_does_not_poll() {
    let mut section = section();
    section.concurrency = 2;
    let (_worker, script) = Worker::obeying(section);
    sleep(seconds(3600)).await;
    (0..5).for_each(|_| _ = script.deliver(unit("ok", 4)));
    sleep(seconds(1)).await;
    for done in [2, 4, 5] {
        sleep(seconds(4)).await;
        assert_eq!(script.acknowledged().len(), done);
    }
    sleep(seconds(3600)).await;
    let calls = script.calls();
    assert!(matches!(calls[..3], [Call::AttachMetrics(_), Call::SetWaker, Call::Receive(2)]));
    assert!(calls.iter().filter(|call| matches!(call, Call::Receive(_))).count() <= 6, "{calls:?}");
}

#[tokio::test(start_paused = true)]
async fn a_handler_is_renewed_while_it_runs_and_cancelled_when_its_lease_is_lost() {
    let finished = Arc::new(Mutex::new(Vec::new()));
    let seen = finished.clone();
    let (worker, script) =
        Worker::scripted(Pipeline::new("test", section(), move |delivery: Delivery| {
            let (seen, attempt) = (seen.clone(), delivery.deliveries);
            async move { obey(delivery).await.map(|()| seen.lock().push(attempt)) }
        }));
    let first = script.deliver(unit("ok", 100));
    sleep(seconds(35)).await;
    assert_eq!(script.renewed(), [first; 3]);
    let second = script.redeliver(first);
    sleep(seconds(200)).await;
    assert_eq!(
        (finished.lock().clone(), script.gone(), script.acknowledged()),
        (vec![2], vec![first], vec![second])
    );
    assert_eq!(worker.stop().await, Ok([1, 0, 0, 1]));
}

/// A pipeline whose commit takes 20 seconds, and fails for a batch with a unit called `spoil`.
fn committing(section: FeedSection) -> (Worker, FeedScript, Arc<Mutex<Vec<Vec<String>>>>) {
    let batches = Arc::new(Mutex::new(Vec::new()));
    let seen = batches.clone();
    let handler = |delivery: Delivery| async move {
        let id = delivery.unit.id.clone();
        obey(delivery).await.map(|()| id)
    };
    let commit = move |ids: Vec<String>| {
        seen.lock().push(ids.clone());
        async move {
            sleep(seconds(20)).await;
            assert!(!ids.contains(&"spoil".into()), "disk full");
            Ok(())
        }
    };
    let (worker, script) =
        Worker::scripted(Pipeline::with_commit("test", section, handler, commit));
    (worker, script, batches)
}

#[tokio::test(start_paused = true)]
async fn a_unit_is_acknowledged_only_after_its_commit_and_renewed_until_then() {
    let (_worker, script, batches) = committing(section());
    let [a, _, b] = ["a", "fail", "b"].map(|id| script.deliver(unit(id, 0)));
    sleep(seconds(19)).await;
    assert_eq!((script.acknowledged(), script.renewed()), (vec![], vec![a, b]));
    let [c, spoil] = ["c", "spoil"].map(|id| script.deliver(unit(id, 0)));
    sleep(seconds(60)).await;
    assert_eq!(*batches.lock(), [["a", "b"], ["c", "spoil"]]);
    assert_eq!(script.acknowledged(), [a, b]);
    assert_eq!((script.failed().len(), script.handed_back()), (1, vec![c, spoil]));
}

#[tokio::test(start_paused = true)]
async fn a_commit_comes_early_when_no_more_can_be_held_and_leaves_out_lost_units() {
    let mut section = section();
    (section.max_held, section.commit_interval) = (2, seconds(1000));
    let (_worker, script, batches) = committing(section);
    let lost = script.deliver(unit("lost", 0));
    sleep(seconds(1)).await;
    script.dead_letter(lost);
    sleep(seconds(10)).await;
    for id in ["a", "b", "c"] {
        script.deliver(unit(id, 0));
    }
    sleep(seconds(100)).await;
    assert_eq!(batches.lock().concat(), ["a", "b", "c"]);
}

#[tokio::test(start_paused = true)]
async fn startup_names_the_setting_that_it_refuses() {
    let refusal = async |hands_back, change: fn(&mut FeedSection)| {
        let ((feed, script), mut section) = (scripted_feed(), section());
        script.set_hands_back(hands_back);
        change(&mut section);
        let outcome = Pipeline::new("test", section, obey).run(Arc::new(feed), async {}).await;
        outcome.err().map(|error| (error.to_string(), script.calls()))
    };
    let said = |message: &str| Some((message.to_owned(), vec![]));
    assert_eq!(
        refusal(false, |s| s.backend = "nats".into()).await,
        said(r#"backend is "nats", but the feed's is "scripted""#)
    );
    assert_eq!(
        refusal(true, |s| s.drain_timeout = STOP_RESERVE).await,
        said(
            "drain_timeout is 5s, and must be longer than the 5s that a stop keeps for handing back"
        )
    );
    assert_eq!(refusal(false, |s| s.drain_timeout = STOP_RESERVE).await, None);
    assert_eq!(refusal(false, |s| s.concurrency = 0).await, said("concurrency must be at least 1"));
}

#[test]
fn a_setting_that_the_feed_would_not_apply_is_refused() {
    let (feed, mut section) = (MemoryFeed::new(), FeedSection::new("memory"));
    section.concurrency = 1;
    assert_eq!(section.check_for(&feed), Ok(()));
    section.attempt_cap = 1;
    assert_eq!(section.check_for(&feed).unwrap_err().setting, "attempt_cap");
    assert_eq!(section.check_for(&MemoryFeed::with_section(&section).unwrap()), Ok(()));
}

#[test]
fn a_section_reads_from_configuration() {
    let section: FeedSection =
        serde_json::from_str(r#"{"backend":"sqlite","lease":"2m","handler_timeout":"1h"}"#)
            .unwrap();
    assert_eq!(
        (section.lease, section.attempt_cap, section.drain_timeout),
        (seconds(120), 10, seconds(25))
    );
    assert_eq!(
        serde_json::from_value::<FeedSection>(serde_json::to_value(&section).unwrap()).unwrap(),
        section
    );
    assert!(serde_json::from_str::<FeedSection>(r#"{"backend":"sqlite","leese":"2m"}"#).is_err());
}
