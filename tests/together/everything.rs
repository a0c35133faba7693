use std::sync::Arc;

use thalweg::{
    bus::{Bus, Inbox},
    feed::{Claim, Delivery, FeedSection, Pipeline, Pump},
    formats::Options,
    ingest::{Pattern, SeriesChanged},
    log::{LogExt, Start, Trim},
    routes::{Action, Route, Rule},
    sqlite::rusqlite::Connection,
    sync::Server,
    tap::{Filter, Outcome},
};

use crate::{Site, ingest};

#[tokio::test]
async fn a_revised_file_reaches_the_worker_the_replica_and_the_tap() {
    let site = Site::new();
    let (node, cron) = (site.open().await, site.open().await);
    ingest(
        &cron,
        Options::default(),
        "time,stage\n2026-03-01,1.2\n2026-03-02,9.9\n2026-03-03,1.4\n",
    )
    .await;

    let news: Pattern = "ingest/*".parse().unwrap();
    let from_now = Start::After(node.log().head().await.unwrap());
    node.routes().add(Route::new("recompute", news.clone(), "jobs"), from_now).await.unwrap();
    let replica = thalweg::open_replica(site.path("laptop.db")).unwrap();
    replica.subscribe("all", "readings", vec![Pattern::all()]).unwrap();
    let mut puller =
        replica.puller(Server::open_to_all(node.store().unwrap()).for_caller("laptop"));
    puller.sync(|_| {}).await.unwrap();
    let bus = Bus::start(node.store().unwrap(), "node", tokio::spawn).await.unwrap();
    let mut tap = bus.hook().tap(Filter::default().subject(news.clone()), 16).unwrap();
    let mut dashboard = bus
        .connect()
        .with_station("dashboard")
        .unwrap()
        .subscribe(news, Inbox::default())
        .await
        .unwrap();

    ingest(
        &cron,
        Options::default(),
        "time,stage\n2026-03-01,1.2\n2026-03-02,1.3\n2026-03-03,1.4\n",
    )
    .await;

    node.routes().catch_up(&Pattern::all()).await.unwrap();
    let (section, (ranges, recomputed)) = (FeedSection::new("sqlite"), std::sync::mpsc::channel());
    let feed = Arc::new(Pump::start(node.queue(), "jobs", &section).unwrap());
    let worker = Pipeline::new("recompute", section, move |delivery: Delivery| {
        let ranges = ranges.clone();
        async move {
            Ok(ranges.send(
                serde_json::from_slice::<SeriesChanged>(&delivery.unit.body)?.touched.to_string(),
            )?)
        }
    });
    worker.until_empty().run(feed, std::future::pending()).await.unwrap();
    assert_eq!(
        recomputed.try_iter().collect::<Vec<_>>(),
        ["2026-03-02T00:00:00Z..2026-03-02T00:00:00.000001Z"]
    );

    // On a task of its own, which needs its future to be `Send`.
    tokio::spawn(async move { puller.sync(|_| {}).await }).await.unwrap().unwrap();
    let sql = "SELECT group_concat(value, ' ' ORDER BY time) FROM readings";
    let values: String =
        replica.snapshot().unwrap().connection().query_one(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(values, "1.2 1.3 1.4");

    let message = tap.next().await.messages.remove(0);
    assert_eq!(
        (message.outcome, &*message.from, message.to_stations),
        (Outcome::Delivered, "thalweg.node", Some(vec!["dashboard".into()]))
    );
    assert_eq!(message.id, format!("node:{}", dashboard.next().await.unwrap().offset));
}

#[tokio::test]
async fn a_commit_of_unknown_outcome_is_unresolved_to_the_tap() {
    let site = Site::new();
    let bus = Bus::start(site.open().await.store().unwrap(), "node", tokio::spawn).await.unwrap();
    let mut tap = bus.hook().tap(Filter::default(), 16).unwrap();
    // A deferred foreign key makes COMMIT itself fail.
    let trap = "CREATE TABLE trap (id INTEGER PRIMARY KEY, other REFERENCES trap DEFERRABLE INITIALLY DEFERRED);
                CREATE TRIGGER sabotage AFTER INSERT ON thalweg_chunks BEGIN INSERT INTO trap VALUES (1, 2); END";
    Connection::open(site.path("store.db")).unwrap().execute_batch(trap).unwrap();
    bus.connect().publish("a", &0).await.unwrap_err();
    let message = tap.drain().messages.remove(0);
    assert_eq!((&*message.id, message.outcome), ("node:x1", Outcome::Unresolved));
}

#[tokio::test]
async fn a_failing_feed_gets_its_neighbour_no_repeats_and_loses_nothing_if_its_rule_goes() {
    let site = Site::new();
    let (node, db) = (site.open().await, Connection::open(site.path("store.db")).unwrap());
    let (mut route, mut rule) =
        (Route::new("r", Pattern::all(), "jobs"), Rule::new("n", Action::Divert("slow".into())));
    rule.subject = "b".parse().unwrap();
    route.rules.push(rule);
    node.routes().add(route, Start::Oldest).await.unwrap();
    for stream in ["a", "b", "a"] {
        node.log().publish(stream, &0).await.unwrap();
    }
    let trap = "CREATE TRIGGER trap BEFORE INSERT ON thalweg_feeds WHEN new.name = 'slow'
                BEGIN SELECT raise(FAIL, 'no room'); END";
    db.execute_batch(trap).unwrap();

    let (router, mut errors) = (node.router(Pattern::all()).unwrap(), 0);
    for _ in 0..3 {
        router.run(async {}, |_| errors += 1).await;
    }
    assert_eq!((errors, node.queue().depth("jobs").await.unwrap().ready), (3, 2));

    node.routes().remove_rule("r", "n").await.unwrap();
    router.run(async {}, |error| panic!("{error}")).await;
    let claim = Claim::new(9, std::time::Duration::from_secs(9), 9);
    let leases = node.queue().claim("jobs", claim).await.unwrap().leases;
    assert!(leases.iter().any(|lease| lease.unit.id == "b@2"));
}

#[tokio::test]
async fn a_follower_that_has_failed_goes_on_failing() {
    let log = thalweg::open("memory://").await.unwrap().log();
    log.publish("a", &0).await.unwrap();
    log.trim(Trim::through(Pattern::all(), 1)).await.unwrap();
    let mut follower = log.follow(Pattern::all(), Start::After(0));
    assert!(follower.next_page().await.is_err() && follower.next_page().await.is_err());
}
