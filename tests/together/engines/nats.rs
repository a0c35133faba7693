use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt};
use thalweg::{
    feed::{Claim, Delivery, FeedSection, Pipeline, Pump, Push, Queue, Unit},
    nats::NatsQueue,
};
use thalweg_testkit::{Engine, TestClock};

use super::*;

struct Prefix(String, TestClock);

impl Engine for Prefix {
    type Handle = NatsQueue;
    const CASES: u32 = 32;

    async fn create(clock: TestClock) -> Self {
        Self(Nats::shared().new_queue(), clock)
    }

    async fn open(&self) -> NatsQueue {
        let clock = self.1.clone();
        NatsQueue::connect_with_clock(&self.0, move || clock.now()).await.unwrap()
    }
}

thalweg_testkit::queue_suite!(Prefix, #[ignore = "needs NATS"]);

fn unit(id: impl ToString) -> Push {
    Unit::new(id.to_string(), vec![]).into()
}

pub(super) async fn jetstream(server: &Nats) -> async_nats::jetstream::Context {
    async_nats::jetstream::new(async_nats::connect(server.url()).await.unwrap())
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn any_name_is_a_feed_and_thousands_of_delayed_units_hold_up_no_other() {
    let server = Nats::shared();
    let (queue, feed) =
        (NatsQueue::connect(&server.new_queue()).await.unwrap(), "a.* >/\\é".repeat(50));
    let later = Push::delayed(Unit::new("later", vec![]), Duration::from_hours(1));
    queue.push(&feed, [vec![later; 1500], vec![unit(" now ")]].concat()).await.unwrap();
    let claimed = queue.claim(&feed, Claim::new(100, Duration::from_secs(60), 1)).await.unwrap();
    assert_eq!((&*claimed.leases[0].unit.id, queue.feeds().await.unwrap()), (" now ", vec![feed]));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_full_stream_refuses_new_work_and_keeps_the_old() {
    let server = Nats::start("");
    let (queue, admin) =
        (NatsQueue::connect(&server.url()).await.unwrap(), jetstream(&server).await);
    queue.push("jobs", vec![unit("old")]).await.unwrap();
    let mut config = admin.streams().try_next().await.unwrap().unwrap().config;
    config.max_messages = 1;
    admin.update_stream(config).await.unwrap();

    assert!(
        queue
            .push("jobs", vec![unit("new")])
            .await
            .unwrap_err()
            .reason
            .contains("maximum messages")
    );
    assert_eq!(
        queue.claim("jobs", Claim::new(9, Duration::from_secs(60), 1)).await.unwrap().leases[0]
            .unit
            .id,
        "old"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs NATS"]
async fn workers_on_three_nodes_finish_every_confirmed_unit_after_the_leader_is_killed() {
    let mut nodes = Nats::cluster(&[""; 3]);
    let hosts: Vec<_> = nodes.iter().map(|node| format!("127.0.0.1:{}", node.port)).collect();
    let url = format!("nats://{}", hosts.join(","));
    let queue = NatsQueue::connect(&url).await.unwrap();
    queue.push("jobs", (0..200).map(unit).collect()).await.unwrap();

    let (mut section, (done, mut finished)) =
        (FeedSection::new("nats"), futures::channel::mpsc::unbounded());
    (section.lease, section.max_held) = (Duration::from_secs(3), 8);
    // Handlers hold their units until the leader is dead, so that it dies with work in flight.
    let (killed, is_killed) = tokio::sync::watch::channel(false);
    for _ in 0..2 {
        let feed = Pump::start(NatsQueue::connect(&url).await.unwrap(), "jobs", &section).unwrap();
        let (done, is_killed) = (done.clone(), is_killed.clone());
        let pipeline = Pipeline::new("worker", section.clone(), move |delivery: Delivery| {
            let (done, mut is_killed) = (done.clone(), is_killed.clone());
            async move {
                let number: u32 = delivery.unit.id.parse()?;
                is_killed.wait_for(|is_killed| *is_killed || number < 50).await?;
                Ok(done.unbounded_send(number)?)
            }
        });
        tokio::spawn(pipeline.run(Arc::new(feed), std::future::pending()));
    }
    let mut seen: BTreeSet<_> = finished.by_ref().take(50).collect().await;

    let stream = jetstream(&nodes[0]).await.streams().try_next().await.unwrap().unwrap();
    let leader = stream.cluster.unwrap().leader.unwrap();
    nodes.iter_mut().find(|node| node.port.to_string() == leader).unwrap().kill();
    killed.send_replace(true);
    queue.push("jobs", (200..300).map(unit).collect()).await.unwrap();
    while seen.len() < 300 {
        seen.extend(finished.next().await);
    }
    while queue.depth("jobs").await != Ok(Default::default()) {
        queue.wait_for_news("jobs", i64::MAX).await.unwrap();
    }
    assert!(seen.into_iter().eq(0..300));
}

/// The names and headers here are those of format 1, and must be read for good.
#[tokio::test]
#[ignore = "needs NATS"]
async fn a_unit_and_a_dead_letter_of_format_1_are_read() {
    use async_nats::jetstream::stream::{Config, RetentionPolicy};
    let server = Nats::shared();
    let context = jetstream(server).await;
    for (part, retention) in
        [("units", RetentionPolicy::WorkQueue), ("dead", RetentionPolicy::Limits)]
    {
        let subject = format!("format1.d00b86c1eaadf5790fcfdaab.{part}");
        let (name, subjects) = (subject.replace('.', "_"), vec![subject.clone()]);
        let description = Some("jobs".to_owned());
        context
            .create_stream(Config { name, subjects, retention, description, ..Config::default() })
            .await
            .unwrap();
        let mut headers = async_nats::HeaderMap::new();
        for (name, value) in
            [("Id", "d2Vpcg=="), ("Reason", "bm8="), ("Attempts", "3"), ("Buried-At", "7")]
        {
            headers.insert(&*format!("Thalweg-{name}"), value);
        }
        context.publish_with_headers(subject, headers, "640".into()).await.unwrap().await.unwrap();
    }
    let queue = NatsQueue::connect(&format!("{}?prefix=format1", server.url())).await.unwrap();
    let unit = Unit::new("weir", b"640".to_vec());
    assert_eq!(queue.feeds().await.unwrap(), ["jobs"]);
    let claimed = queue.claim("jobs", Claim::new(1, Duration::from_secs(30), 9)).await.unwrap();
    assert_eq!(claimed.leases[0].unit, unit);
    let letter = thalweg::feed::DeadLetter::new(1, unit, "no".into(), 3, 7);
    assert_eq!(queue.dead_letters("jobs", 0, 9).await.unwrap(), [letter]);
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_confirmed_push_counts_at_once() {
    let server = Nats::shared();
    let queue = NatsQueue::connect(&server.new_queue()).await.unwrap();
    queue.push("jobs", vec![unit(0)]).await.unwrap();
    queue.claim("jobs", Claim::new(1, Duration::from_hours(1), 1)).await.unwrap();
    for ready in 1..200 {
        queue.push("jobs", vec![unit(ready)]).await.unwrap();
        let depth = queue.depth("jobs").await.unwrap();
        assert_eq!((depth.ready, depth.in_flight), (ready, 1));
    }
}
