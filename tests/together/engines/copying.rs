use std::time::Duration;

use futures::TryStreamExt;
use thalweg::{
    Database,
    dump::{self, Error},
    feed::{Claim, Push, Ticket, Unit, Verdict},
    ingest::{Query, View},
    log::{Read, Trim},
    replica::Replica,
};

use super::*;
use crate::{Site, ingest};

/// Gives it some of everything, and returns a live ticket.
async fn fill(database: &Database) -> Ticket {
    let (log, queue) = (database.log(), database.queue());
    let mut batch = Batch::new();
    for n in 0..3000 {
        batch
            .push(
                Event::new(["a", "b", "gone"][n % 3], &(n, "x".repeat(900))).unwrap().with_key("k"),
            )
            .unwrap();
    }
    batch.idempotency_key("once").unwrap();
    log.append(batch).await.unwrap();
    for value in [1, 2] {
        ingest(database, Default::default(), &format!("time,v\n2026-03-01,{value}\n")).await;
    }
    log.publish("gone", &0).await.unwrap();
    log.trim(Trim::through("b".parse().unwrap(), 1500)).await.unwrap();
    log.trim(Trim::through("gone".parse().unwrap(), i64::MAX)).await.unwrap();
    let reader = log.consumer_from("reader", Pattern::all(), Start::Oldest).await.unwrap();
    reader.commit(7).await.unwrap();
    log.trim(Trim::through("a".parse().unwrap(), 30).force(true)).await.unwrap();
    database.tokens().create("ops", vec!["admin".parse().unwrap()]).await.unwrap();

    let unit = |id: &str| Unit::new(id, vec![0, 255]);
    let later = Push::delayed(unit("later"), Duration::from_hours(1));
    queue
        .push("jobs", vec![later, unit("held").into(), unit("dead").into(), unit("done").into()])
        .await
        .unwrap();
    let leases =
        queue.claim("jobs", Claim::new(9, Duration::from_hours(1), 9)).await.unwrap().leases;
    queue
        .settle(
            "jobs",
            vec![
                (leases[1].ticket, Verdict::Bury("bad".into())),
                (leases[2].ticket, Verdict::Done),
            ],
        )
        .await
        .unwrap();
    leases[0].ticket
}

/// All that a user can see of it, by other means than a dump.
async fn describe(database: &Database) -> String {
    let (log, queue, all) = (database.log(), database.queue(), Pattern::all());
    let history = Query::new("weir/v").view(View::History);
    format!(
        "{:?}",
        (
            log.read(Read::new(all.clone()).max_events(9999)).await,
            log.read(Read::new(all.clone()).after(9)).await,
            (log.streams(&all).await, log.consumers(&all).await, log.tag_at("gone", 9999).await),
            history.stream(&*database.target()).try_collect::<Vec<_>>().await,
            (
                database.tokens().tokens().await,
                queue.depth("jobs").await,
                queue.dead_letters("jobs", 0, 9).await
            ),
        )
    )
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_store_goes_to_another_engine_and_back_and_its_clients_carry_on() {
    let site = Site::new();
    let middle = Postgres::shared().new_store();
    let (first, middle, last) = (
        site.open().await,
        thalweg::open(&middle).await.unwrap(),
        thalweg::open(&site.path("last.db")).await.unwrap(),
    );
    let ticket = fill(&first).await;
    let replica = Replica::open(site.path("replica.db")).unwrap();
    replica.subscribe("all", "readings", vec![Pattern::all()]).unwrap();
    replica.puller(first.transport()).sync(|_| {}).await.unwrap();

    for (from, to) in [(&first, &middle), (&middle, &last)] {
        let copied = dump::copy(from.dump().unwrap(), to.dump().unwrap()).await.unwrap();
        assert_eq!(
            (copied.head, copied.events, copied.consumers, copied.units),
            (3005, 1494, 1, 3)
        );
        assert!(describe(to).await == describe(&first).await);
        assert_eq!(
            dump::copy(from.dump().unwrap(), to.dump().unwrap()).await,
            Err(Error::NotEmpty)
        );
    }
    for copy in [middle, last] {
        let (log, queue, mut again) = (copy.log(), copy.queue(), one_event("a"));
        again.idempotency_key("once").unwrap();
        assert_eq!(
            (log.append(again).await.unwrap().offsets, log.publish("a", &0).await),
            (1..3001, Ok(3006))
        );
        assert_eq!(queue.settle("jobs", vec![(ticket, Verdict::Done)]).await, Ok(vec![]));
        queue.push("jobs", vec![Unit::new("new", vec![]).into()]).await.unwrap();
        assert_eq!(
            queue.claim("jobs", Claim::new(9, Duration::from_hours(1), 9)).await.unwrap().leases[0]
                .ticket
                .number,
            5
        );
        replica
            .puller(copy.transport())
            .sync(|update| assert_eq!((update.rows, update.notices.len()), (0, 0)))
            .await
            .unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_of_a_busy_store_holds_whole_batches_and_replaces_no_file() {
    let site = Site::new();
    let (live, mut pair) = (site.open().await, one_event("a"));
    pair.push(Event::new("b", &0).unwrap()).unwrap();
    let log = live.log();
    let writing = tokio::spawn(async move { while log.append(pair.clone()).await.is_ok() {} });
    live.log().wait_past(100).await.unwrap();
    live.sqlite().unwrap().backup(site.path("backup.db")).await.unwrap();
    writing.abort();

    for taken in ["backup.db", "store.db"] {
        assert!(
            live.sqlite()
                .unwrap()
                .backup(site.path(taken))
                .await
                .unwrap_err()
                .message
                .contains("exists")
        );
    }
    let streams = thalweg::open(&site.path("backup.db"))
        .await
        .unwrap()
        .log()
        .streams(&Pattern::all())
        .await
        .unwrap();
    assert!(streams[0].events > 50 && streams[0].events == streams[1].events, "{streams:?}");
}
