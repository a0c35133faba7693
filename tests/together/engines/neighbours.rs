//! PostgreSQL among other tenants: publications, old snapshots, plain roles and long trims.

use std::time::Duration;

use thalweg::{
    feed::{Claim, DeadLetters, Push, Queue, Selection, Unit, Verdict},
    log::{Error, Trim},
    postgres::tokio_postgres::{Client, IsolationLevel},
};

use super::*;

/// A database that no other test uses, and a connection to it.
async fn new_database(name: &str, settings: &str) -> (String, Client) {
    let server = Postgres::shared();
    connect(server)
        .await
        .batch_execute(&format!("CREATE DATABASE {name} {settings}"))
        .await
        .unwrap();
    let url = format!("postgres://thalweg@{}/{name}", server.address());
    (url.clone(), connect_to(&url).await)
}

/// Makes the store, and holds a snapshot of it until the connection is dropped, as `pg_dump` does.
async fn old_snapshot(url: &str) -> Client {
    drop(PostgresStore::open(url).await.unwrap());
    let dump = connect_to(url).await;
    dump.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    dump
}

/// How many index entries have been read in a database, and how many rows updated, but for units. A process
/// reports its counts as it ends, so this waits until the store has gone.
async fn totals(db: &Client) -> (i64, i64) {
    let ours = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'thalweg'";
    while !db.query(ours, &[]).await.unwrap().is_empty() {
        tokio::task::yield_now().await;
    }
    let totals = "SELECT (SELECT sum(idx_tup_read)::bigint FROM pg_stat_user_indexes),
        (SELECT sum(n_tup_upd)::bigint FROM pg_stat_user_tables WHERE relname <> 'units')";
    let row = db.query_one(totals, &[]).await.unwrap();
    (row.get(0), row.get(1))
}

async fn work_off(queue: &dyn Queue, units: Vec<Push>) {
    let count = queue.push("jobs", units).await.unwrap().len();
    let leases =
        queue.claim("jobs", Claim::new(count, Duration::from_hours(1), 1)).await.unwrap().leases;
    assert_eq!(leases.len(), count);
    let verdicts = leases.iter().map(|lease| (lease.ticket, Verdict::Done)).collect();
    assert_eq!(queue.settle("jobs", verdicts).await, Ok(Vec::new()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_plain_role_has_all_that_it_needs_though_every_table_is_published() {
    connect(Postgres::shared()).await.batch_execute("CREATE ROLE tenant LOGIN").await.unwrap();
    let (url, db) = new_database("published", "OWNER tenant").await;
    db.batch_execute("CREATE PUBLICATION everything FOR ALL TABLES").await.unwrap();
    let database = thalweg::open(&url.replace("thalweg@", "tenant@")).await.unwrap();
    for value in [1, 2] {
        crate::ingest(&database, Default::default(), &format!("time,v\n2026-03-01,{value}\n"))
            .await;
    }
    work_off(&*database.queue(), vec![Push::from(Unit::new("u", vec![])).key("k")]).await;
    assert_eq!(database.log().trim(Trim::through(Pattern::all(), 9)).await.unwrap().events, 4);

    let without_identity = "SELECT relname::text FROM pg_class
        WHERE relnamespace = 'thalweg'::regnamespace AND relkind = 'r'
            AND NOT EXISTS (SELECT FROM pg_index WHERE indisprimary AND indrelid = pg_class.oid)";
    let names: Vec<String> =
        db.query(without_identity, &[]).await.unwrap().iter().map(|row| row.get(0)).collect();
    assert_eq!(names, [""; 0]);
}

/// The server counts its work, so this needs no clock.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_old_snapshot_makes_no_append_or_claim_dearer() {
    let (url, db) = new_database("dumped", "").await;
    let _dump = old_snapshot(&url).await;

    let totals_after = async |rounds: usize| {
        let store = PostgresStore::open(&url).await.unwrap();
        for round in 0..rounds {
            store.publish("a", &round).await.unwrap();
            let unit = |priority| Push::from(Unit::new("u", vec![])).priority(priority);
            work_off(
                &store,
                vec![unit(0), unit(i16::from(round % 2 == 0)), unit(0).key("k").unique_key("u")],
            )
            .await;
        }
        drop(store);
        totals(&db).await
    };
    let (first, second) = (totals_after(50).await, totals_after(400).await);
    let (early, late) = (first.0 / 50, (second.0 - first.0) / 400);
    // The margin is for the looks from the start, of which a slow machine makes more.
    assert!(early > 0 && late < 6 * early, "a round read {early} entries, and later {late}");
    assert_eq!(first.1, second.1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_unit_that_commits_late_is_claimed_though_later_ones_have_gone() {
    let server = Postgres::shared();
    let (store, mut db) =
        (PostgresStore::open(&server.new_store()).await.unwrap(), connect(server).await);
    let unit = |id| vec![Push::from(Unit::new(id, vec![]))];
    work_off(&store, unit("first")).await;
    let slow = db.transaction().await.unwrap();
    store.push_in(&slow, "jobs", &unit("slow")).await.unwrap();
    for _ in 0..2 {
        work_off(&store, unit("quick")).await;
    }
    slow.commit().await.unwrap();
    let claimed = store.claim("jobs", Claim::new(9, Duration::from_hours(1), 1)).await.unwrap();
    assert_eq!(claimed.leases[0].unit.id, "slow");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_transaction_with_an_old_snapshot_takes_no_offset_again() {
    let server = Postgres::shared();
    let (store, mut db) =
        (PostgresStore::open(&server.new_store()).await.unwrap(), connect(server).await);
    for trims in [false, true] {
        let old = db
            .build_transaction()
            .isolation_level(IsolationLevel::RepeatableRead)
            .start()
            .await
            .unwrap();
        old.batch_execute("SELECT 1").await.unwrap();
        let head = store.publish("a", &0).await.unwrap();
        if trims {
            store.trim(Trim::through(Pattern::all(), head)).await.unwrap();
        }
        let refused = store.append_in(&old, &one_event("a")).await;
        assert!(refused.as_ref().is_err_and(Error::is_transient), "{refused:?}");
        old.commit().await.unwrap();
        assert_eq!(store.head().await, Ok(head));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_trim_of_more_than_one_step_removes_and_reports_it_all() {
    let store = PostgresStore::open(&Postgres::shared().new_store()).await.unwrap();
    let mut batch = Batch::new();
    for n in 0..120_000 {
        batch.push(Event::from_json(["a", "b", "c"][n % 3], "0").unwrap()).unwrap();
    }
    store.append(batch).await.unwrap();
    store.consumer("reader", "c".parse().unwrap()).await.unwrap().commit(30).await.unwrap();
    let trimmed = store.trim(Trim::through(Pattern::all(), 119_997).force(true)).await.unwrap();
    assert_eq!((trimmed.events, trimmed.overtaken["reader"]), (119_997, 39_989));
    let streams = store.streams(&Pattern::all()).await.unwrap();
    assert_eq!(Vec::from_iter(streams.iter().map(|stream| stream.events)), [1; 3]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_trim_of_small_streams_does_not_walk_a_large_one() {
    let (url, db) = new_database("lopsided", "").await;
    let store = PostgresStore::open(&url).await.unwrap();
    for names in
        [vec!["large".to_owned(); 5000], Vec::from_iter((0..50).map(|n| format!("small/{n}")))]
    {
        let mut batch = Batch::new();
        names.iter().for_each(|name| _ = batch.push(Event::from_json(name, "0").unwrap()).unwrap());
        // The statistics come to know only of the large one.
        db.batch_execute("ANALYZE thalweg.events").await.unwrap();
        store.append(batch).await.unwrap();
    }
    assert_eq!(
        store.trim(Trim::through("small/*".parse().unwrap(), 9999)).await.unwrap().events,
        50
    );
    drop(store);
    let (read, _) = totals(&db).await;
    assert!((1..5000).contains(&read), "{read} entries were read");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_vacuum_that_finds_only_dead_units_leads_no_statement_through_a_whole_index() {
    let (url, db) = new_database("vacuumed", "").await;
    let _dump = old_snapshot(&url).await;
    let filler = connect_to(&format!("{url}?application_name=thalweg")).await;
    let fill = "INSERT INTO thalweg.units (number, due_ms, attempts, fence, stage, feed, id, body)
        SELECT nextval('thalweg.unit_numbers'), 0, 0, 0, 0, 'jobs', 'u', '' FROM generate_series(1, 150000)";
    for script in [fill, "DELETE FROM thalweg.units", "VACUUM ANALYZE thalweg.units"] {
        filler.batch_execute(script).await.unwrap();
    }
    drop(filler);
    let pages_read = async || {
        totals(&db).await;
        let pages = "SELECT idx_blks_hit + idx_blks_read FROM pg_statio_user_tables WHERE relname = 'units'";
        db.query_one(pages, &[]).await.unwrap().get::<_, i64>(0)
    };
    let (before, store) = (pages_read().await, PostgresStore::open(&url).await.unwrap());
    for _ in 0..10 {
        work_off(&store, vec![Push::from(Unit::new("u", vec![])).key("k")]).await;
        store.inspect("jobs", Selection::Number(1)).await.unwrap();
        store.purge("jobs", DeadLetters::Numbered(vec![1])).await.unwrap();
    }
    drop(store);
    let a_round = (pages_read().await - before) / 10;
    assert!((1..800).contains(&a_round), "a round read {a_round} pages");
}
