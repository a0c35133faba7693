use tokio::time::Instant;

use crate::*;

/// The calls from `stop_receiving` on, renewals aside.
fn since_stop(script: &FeedScript) -> Vec<Call> {
    let calls = script.calls().into_iter().skip_while(|call| *call != Call::StopReceiving);
    calls.filter(|call| !matches!(call, Call::Renew(_))).collect()
}

#[tokio::test(start_paused = true)]
async fn a_stop_takes_its_five_steps_in_order() {
    let mut section = section();
    section.commit_interval = seconds(1000);
    let (feed, script) = scripted_feed();
    script.set_hands_back(true);
    let at_commit = script.clone();
    let commit = move |_| {
        assert_eq!((at_commit.handed_back().len(), at_commit.acknowledged().len()), (1, 0));
        async {
            sleep(seconds(2)).await;
            Ok(())
        }
    };
    let worker =
        Worker::start(Pipeline::with_commit("test", section, obey, commit), Arc::new(feed));
    let [quick, slow] = [15, 100].map(|takes| script.deliver(unit("ok", takes)));
    sleep(seconds(1)).await;

    let stopping = tokio::spawn(worker.stop());
    sleep(seconds(19)).await;
    script.deliver(unit("too late", 0));
    assert_eq!((script.handed_back(), script.renewed()[..2].to_vec()), (vec![], vec![quick, slow]));
    assert_eq!(stopping.await.unwrap(), Ok([1, 0, 1, 0]));
    assert_eq!(
        since_stop(&script),
        [
            Call::StopReceiving,
            Call::HandBack(slow),
            Call::Acknowledge(quick),
            Call::Close(seconds(3))
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_stop_ends_as_soon_as_the_work_does() {
    let (worker, script) = Worker::obeying(section());
    let receipt = script.deliver(unit("ok", 4));
    sleep(seconds(1)).await;
    assert_eq!(worker.stop().await, Ok([1, 0, 0, 0]));
    assert_eq!(
        since_stop(&script),
        [Call::StopReceiving, Call::Acknowledge(receipt), Call::Close(seconds(22))]
    );
}

#[tokio::test(start_paused = true)]
async fn on_a_feed_that_does_not_hand_back_unfinished_work_is_left_to_lapse() {
    let (worker, script) = Worker::obeying(section());
    script.set_hands_back(false);
    script.deliver(unit("ok", 100));
    sleep(seconds(1)).await;
    assert_eq!(worker.stop().await, Ok([0, 0, 0, 1]));
    assert_eq!(since_stop(&script), [Call::StopReceiving, Call::Close(STOP_RESERVE)]);
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_hangs_is_not_acknowledged_and_does_not_outlast_the_drain() {
    let (worker, script) = Worker::scripted(Pipeline::with_commit("test", section(), obey, |_| {
        std::future::pending()
    }));
    script.deliver(unit("ok", 0));
    sleep(seconds(1)).await;
    let start = Instant::now();
    assert_eq!(worker.stop().await, Ok([0, 0, 0, 1]));
    assert!(start.elapsed() <= seconds(25));
    assert_eq!(since_stop(&script), [Call::StopReceiving, Call::Close(seconds(1))]);
}

#[tokio::test(start_paused = true)]
async fn a_halt_hands_its_unit_back_and_lets_the_others_finish() {
    let (worker, script) = Worker::obeying(section());
    let [halt, other] = [("halt", 0), ("ok", 3)].map(|(id, takes)| script.deliver(unit(id, takes)));
    assert_eq!(worker.run.await.unwrap(), Err(PipelineError::Halted("no tool".into())));
    assert_eq!(
        (script.handed_back(), script.acknowledged(), script.failed()),
        (vec![halt], vec![other], vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn until_empty_waits_for_units_that_it_cannot_yet_receive() {
    let (worker, script) = Worker::scripted(Pipeline::new("test", section(), obey).until_empty());
    script.answer_depth(DepthOf::Feed, 1);
    sleep(seconds(60)).await;
    script.deliver(unit("ok", 1));
    script.answer_depth(DepthOf::Feed, 0);
    assert_eq!(worker.run.await.unwrap().unwrap().done, 1);

    let (uncounted, script) =
        Worker::scripted(Pipeline::new("test", section(), obey).until_empty());
    (0..20).for_each(|_| _ = script.deliver(unit("ok", 1)));
    assert_eq!(uncounted.run.await.unwrap().unwrap().done, 20);
}
