use futures::FutureExt;
use proptest::{collection::vec, prelude::*};

use crate::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    Publish {
        is_wanted: bool,
        through_bus: bool,
    },
    /// Polls the subscriber once, and drops the future if it is not ready.
    Poll,
    LetTheBusRun,
}

async fn check(steps: Vec<Step>, start: Start) {
    let (bus, store) = bus().await;
    let connection = bus.connect();
    let mut wanted = vec![store.publish("a", &0).await.unwrap()];
    wanted.retain(|_| start == Start::Oldest);
    let (mut subscriber, mut got) =
        (connection.subscribe_from(pattern("a"), start, one_slot()), Vec::new());
    for step in steps {
        match step {
            Step::Publish { is_wanted, through_bus } => {
                let stream = if is_wanted { "a" } else { "b" };
                let offset = if through_bus {
                    connection.publish(stream, &0).await
                } else {
                    store.publish(stream, &0).await
                };
                wanted.extend(offset.ok().filter(|_| is_wanted));
            }
            Step::Poll => {
                got.extend(subscriber.next().now_or_never().map(|event| event.unwrap().offset))
            }
            Step::LetTheBusRun => tokio::task::yield_now().await,
        }
    }
    wanted.push(connection.publish("a", "the last").await.unwrap());
    while got.last() != wanted.last() {
        got.push(subscriber.next().await.unwrap().offset);
    }
    tokio::task::yield_now().await;
    assert_eq!((got, subscriber.next().now_or_never()), (wanted, None));
}

proptest! {
    #[test]
    fn a_one_slot_inbox_gets_every_event_once_and_in_order(
        steps in vec(prop_oneof![
            any::<(bool, bool)>().prop_map(|(is_wanted, through_bus)| Step::Publish { is_wanted, through_bus }),
            Just(Step::Poll),
            Just(Step::LetTheBusRun),
        ], 0..60),
        start in prop_oneof![Just(Start::Oldest), Just(Start::After(1))],
    ) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(check(steps, start));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_publishers_are_not_held_up_and_are_each_named_to_the_tap() {
    let (bus, _) = bus().await;
    let (mut tap, idle) =
        (tap(&bus), bus.connect().subscribe(Pattern::all(), one_slot()).await.unwrap());
    let mut reader = bus.connect().subscribe(Pattern::all(), one_slot()).await.unwrap();
    for connection in [(); 4].map(|()| bus.connect()) {
        tokio::spawn(async move {
            for _ in 0..200 {
                connection.publish(connection.id(), &0).await.unwrap();
            }
        });
    }
    for offset in 1..=800 {
        assert_eq!(reader.next().await.unwrap().offset, offset);
    }
    assert!(tapped(&mut tap, 800).await.iter().all(|message| message.from == message.subject));
    drop(idle);
}

#[tokio::test]
async fn a_trim_fails_only_the_subscribers_that_it_took_events_from() {
    let (bus, store) = bus().await;
    let mut robbed = bus.connect().subscribe(pattern("a"), Inbox::default()).await.unwrap();
    let mut spared = bus.connect().subscribe(pattern("b"), Inbox::default()).await.unwrap();
    for stream in ["b", "a", "b"] {
        store.publish(stream, &0).await.unwrap();
    }
    store.trim(Trim::through(pattern("a"), 9)).await.unwrap();
    assert!(matches!(robbed.next().await, Err(thalweg_log::Error::Trimmed { floor: 2, .. })));
    assert_eq!([spared.next().await.unwrap().offset, spared.next().await.unwrap().offset], [1, 3]);
}

#[tokio::test]
async fn a_start_past_the_head_is_an_error_though_the_log_then_grows_past_it() {
    let (bus, store) = bus().await;
    let mut early = bus.connect().subscribe_from(pattern("a"), Start::After(2), Inbox::default());
    for n in 0..3 {
        store.publish("a", &n).await.unwrap();
    }
    tokio::task::yield_now().await;
    assert!(early.next_ready().is_none());
    assert_eq!(early.next().await, Err(thalweg_log::Error::PastHead { offset: 2, head: 0 }));
}
