use std::time::Duration;

use futures::{FutureExt, TryStreamExt, future::join_all};
use thalweg::{
    feed::{Claim, Queue, Unit},
    log::{AppendError, Error},
    postgres::OpenError,
    store::{Changes, Commit, Store},
};
use thalweg_testkit::{Engine, TestClock};

use super::*;

struct Schema(String, TestClock);

impl Engine for Schema {
    type Handle = PostgresStore;
    const CASES: u32 = 16;

    async fn create(clock: TestClock) -> Self {
        Self(Postgres::shared().new_store(), clock)
    }

    async fn open(&self) -> PostgresStore {
        let clock = self.1.clone();
        Options::new().clock(move || clock.now()).open(&self.0).await.unwrap()
    }
}

thalweg_testkit::log_suite!(Schema, #[ignore = "needs PostgreSQL"]);
thalweg_testkit::store_suite!(Schema, #[ignore = "needs PostgreSQL"]);
thalweg_testkit::queue_suite!(Schema, #[ignore = "needs PostgreSQL"]);

const NEVER: Duration = Duration::from_hours(9);

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn first_starts_may_race_and_a_foreign_or_newer_schema_is_left_alone() {
    let server = Postgres::shared();
    let (url, db) = (server.new_store(), connect(server).await);
    assert!(matches!(
        Options::new().create(false).open(&url).await,
        Err(OpenError::NotFound { .. })
    ));
    let stores = join_all((0..8).map(|_| thalweg::open(&url))).await;
    assert!(stores.iter().all(Result::is_ok), "{stores:?}");

    db.batch_execute(&format!("UPDATE {}.meta SET format = 99", schema_of(&url))).await.unwrap();
    assert!(matches!(
        PostgresStore::open(&url).await,
        Err(OpenError::NewerFormat { found: 99, .. })
    ));
    let url = server.new_store();
    db.batch_execute(&format!("CREATE SCHEMA {0}; CREATE TABLE {0}.events ()", schema_of(&url)))
        .await
        .unwrap();
    assert!(matches!(PostgresStore::open(&url).await, Err(OpenError::Foreign { .. })));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_slow_transaction_holds_publishers_for_a_bounded_time_and_no_follower_skips_it() {
    let server = Postgres::shared();
    let (url, mut db) = (server.new_store(), connect(server).await);
    let store = Options::new().poll_interval(Duration::from_millis(10)).open(&url).await.unwrap();
    let impatient =
        Options::new().lock_timeout(Duration::from_millis(200)).open(&url).await.unwrap();
    let mut follower = store.follow(Pattern::all(), Start::Oldest);

    let transaction = db.transaction().await.unwrap();
    assert_eq!(store.append_in(&transaction, &one_event("slow")).await.unwrap().offsets, 1..2);
    let mut waiting = Box::pin(store.publish("quick", &0));
    assert!((&mut waiting).now_or_never().is_none());
    let refused = impatient.publish("impatient", &0).await;
    assert!(
        matches!(&refused, Err(AppendError::Refused(error)) if error.is_transient()),
        "{refused:?}"
    );
    assert_eq!(store.head().await, Ok(0));

    transaction.commit().await.unwrap();
    assert_eq!(waiting.await, Ok(2));
    for stream in ["slow", "quick"] {
        assert_eq!(follower.try_next().await.unwrap().unwrap().stream, stream);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn events_and_units_vanish_with_their_transaction_which_a_refusal_leaves_usable() {
    let server = Postgres::shared();
    let (store, mut db) =
        (PostgresStore::open(&server.new_store()).await.unwrap(), connect(server).await);
    let mut wrong = one_event("a");
    wrong.expect_last("a", 9).unwrap();
    for commits in [false, true] {
        let transaction = db.transaction().await.unwrap();
        store.push_in(&transaction, "jobs", &[Unit::new("u", vec![]).into()]).await.unwrap();
        assert!(matches!(
            store.append_in(&transaction, &wrong).await,
            Err(Error::UnexpectedOffset { .. })
        ));
        assert_eq!(store.append_in(&transaction, &one_event("a")).await.unwrap().offsets, 1..2);
        if commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
        assert_eq!(
            (store.head().await.unwrap(), store.depth("jobs").await.unwrap().ready),
            (commits.into(), commits.into())
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn with_polling_off_news_still_comes_even_when_the_listener_is_cut() {
    let server = Postgres::shared();
    let (url, db) = (server.new_store(), connect(server).await);
    let waiter = Options::new().poll_interval(NEVER).open(&url).await.unwrap();
    let writer = PostgresStore::open(&url).await.unwrap();
    let cut = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'LISTEN \"thalweg_{}\"'",
        schema_of(&url)
    );
    for offset in 0..2 {
        let cut_and_publish = async {
            while db.query(&cut, &[]).await.unwrap().is_empty() {}
            writer.publish("a", &0).await.unwrap();
        };
        tokio::join!(waiter.wait_past(offset), cut_and_publish).0.unwrap();
    }
    for _ in 0..2 {
        let news = waiter.claim("jobs", Claim::new(1, NEVER, 1)).await.unwrap().news;
        let (heard, pushed) = tokio::join!(
            waiter.wait_for_news("jobs", news),
            writer.push("jobs", vec![Unit::new("u", vec![]).into()])
        );
        heard.and(pushed).unwrap();
    }
    assert_eq!(tokio::join!(waiter.wait_past(2), writer.publish("a", &0)), (Ok(()), Ok(3)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lease_runs_out_by_the_clock_of_the_database() {
    let server = Postgres::shared();
    let store = PostgresStore::open(&server.new_store()).await.unwrap();
    store.push("jobs", vec![Unit::new("u", vec![]).into()]).await.unwrap();
    let mut attempts = Vec::new();
    while attempts.len() < 2 {
        let claimed =
            store.claim("jobs", Claim::new(1, Duration::from_millis(30), 9)).await.unwrap();
        attempts.extend(claimed.leases.iter().map(|lease| lease.attempt));
    }
    assert_eq!(attempts, [1, 2]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_view_shows_readings_with_their_types_beside_rows_that_are_none() {
    let server = Postgres::shared();
    let url = server.new_store();
    let (database, mut options) =
        (thalweg::open(&url).await.unwrap(), thalweg::formats::Options::default());
    options.set("duplicates", "replicate").unwrap();
    options.set("qualifier", "flag").unwrap();
    crate::ingest(
        &database,
        options,
        "time,v,flag\n0987-03-01T12:00:00.5Z,0.1,\n0987-03-01T12:00:00.5Z,1e300,P\n",
    )
    .await;
    let mut other = Changes::new("other", "s").unwrap();
    other.put("no time", &["\0"]).unwrap();
    database.store().unwrap().commit(Commit::from(other)).await.unwrap();

    let select = format!(
        "SELECT series, replicate, value, qualifier, pass FROM {}.readings
         WHERE time = '0987-03-01 13:00:00.5+01' AND value > 0 ORDER BY replicate",
        schema_of(&url)
    );
    let rows = connect(server).await.query(&select, &[]).await.unwrap();
    let read: Vec<(&str, i64, f64, Option<&str>, i64)> = rows
        .iter()
        .map(|row| (row.get(0), row.get(1), row.get(2), row.get(3), row.get(4)))
        .collect();
    assert_eq!(read, [("weir/v", 0, 0.1, None, 1), ("weir/v", 1, 1e300, Some("P"), 1)]);

    let select = format!(
        "SELECT series, readings FROM {}.series WHERE last_time = '0987-03-01 13:00:00.5+01' AND unit IS NULL",
        schema_of(&url)
    );
    let row = connect(server).await.query_one(&select, &[]).await.unwrap();
    assert_eq!((row.get(0), row.get(1)), ("weir/v", 2_i64));

    crate::ingest(&database, Default::default(), "time,v\n0987-03-01T12:00:00.5Z,0.2\n").await;
    let select = format!(
        "SELECT replicate, value, valid_until >= valid_from FROM {}.versions ORDER BY time, replicate, pass",
        schema_of(&url)
    );
    let rows = connect(server).await.query(&select, &[]).await.unwrap();
    let read: Vec<(i64, f64, Option<bool>)> =
        rows.iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect();
    assert_eq!(read, [(0, 0.1, Some(true)), (0, 0.2, None), (1, 1e300, Some(true))]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_view_of_ours_is_replaced_and_a_store_that_lacks_nothing_needs_no_right_to_create() {
    let server = Postgres::shared();
    let db = connect(server).await;
    let url = server.new_store();
    let schema = schema_of(&url);
    let with_views = |number: i32| {
        let select = format!("SELECT {number} AS n, count(*) FROM thalweg.rows WHERE key > ''");
        Options::new().view("ours", &select).view("theirs", &select)
    };
    let numbers = async || {
        let select = format!("SELECT ours.n, theirs.n FROM {schema}.ours, {schema}.theirs");
        let row = db.query_one(&select, &[]).await.unwrap();
        (row.get(0), row.get(1))
    };
    PostgresStore::open(&url).await.unwrap();
    db.batch_execute(&format!("CREATE VIEW {schema}.theirs AS SELECT 10 AS n")).await.unwrap();
    for number in [1, 2] {
        with_views(number).open(&url).await.unwrap();
        assert_eq!(numbers().await, (number, 10));
    }

    let reader = format!(
        "CREATE ROLE reader LOGIN; GRANT USAGE ON SCHEMA {schema} TO reader;
         GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO reader"
    );
    db.batch_execute(&reader).await.unwrap();
    let as_reader = url.replace("thalweg@", "reader@");
    for number in [2, 3] {
        assert_eq!(with_views(number).open(&as_reader).await.unwrap().head().await, Ok(0));
        assert_eq!(numbers().await, (2, 10));
    }
}

#[tokio::test]
async fn a_bad_url_is_named_and_its_password_is_not() {
    let port = thalweg_test_servers::free_port();
    for (url, cause) in [
        (format!("postgres://me:hunter2@127.0.0.1:{port}/db"), "refused"),
        (format!("postgres://me:x@hunter2@127.0.0.1:{port}/db"), "%40"),
        (format!("postgres://127.0.0.1:{port}/db?password=x@hunter2"), "%40"),
        (format!("postgres://me:hunter2@127.0.0.1:{port}/db?sslmode=on"), "verify-full"),
        (format!("postgres://me:hunter2@127.0.0.1:{port}/db?shema=a"), "shema"),
        (format!("postgres://me:hunter2@127.0.0.1:{port}/db?schema=a;b"), "lower-case"),
        (format!("postgres:/me:hunter2@127.0.0.1:{port}/db"), "needs a scheme"),
        (format!("nats://me:hunter2@127.0.0.1:{port}"), "--feed-url"),
    ] {
        let error = thalweg::open(&url).await.unwrap_err();
        assert!(
            error.to_string().contains(cause) && !format!("{error} {error:?}").contains("hunter2"),
            "{error}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn check_finds_what_no_commit_could_have_left() {
    let server = Postgres::shared();
    for (table, change, cause) in [
        ("events", "created_at = 1 WHERE position = 2", "the time of event 2 is out of order"),
        ("consumers", "position = 4", "consumer \"c\" is past the head"),
    ] {
        let (url, db) = (server.new_store(), connect(server).await);
        let store = PostgresStore::open(&url).await.unwrap();
        for n in 0..3 {
            store.publish("a", &n).await.unwrap();
        }
        store.consumer("c", Pattern::all()).await.unwrap();
        db.batch_execute(&format!("UPDATE {}.{table} SET {change}", schema_of(&url)))
            .await
            .unwrap();
        let error = thalweg::dump::check(&store).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_waits_for_the_disk_even_if_the_setting_is_turned_off_under_an_open_store() {
    let server = Postgres::shared();
    let db = connect(server).await;
    db.batch_execute("CREATE ROLE unsynced LOGIN SUPERUSER").await.unwrap();
    let url = server.new_store().replace("thalweg@", "unsynced@");
    let store = PostgresStore::open(&url).await.unwrap();
    let schema = schema_of(&url);
    let turn_off = format!(
        "ALTER TABLE {schema}.events ADD CHECK (current_setting('synchronous_commit') = 'on');
         ALTER ROLE unsynced SET synchronous_commit = off;
         SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'unsynced'"
    );
    db.batch_execute(&turn_off).await.unwrap();
    assert_eq!(store.publish("a", &0).await, Ok(1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_append_that_is_cancelled_at_any_step_leaves_its_transaction_as_it_was() {
    let server = Postgres::shared();
    let store = PostgresStore::open(&server.new_store()).await.unwrap();
    let mut db = connect(server).await;
    let mut batch = one_event("a");
    batch.idempotency_key("once").unwrap();
    for steps in 1.. {
        let transaction = db.transaction().await.unwrap();
        let mut appending = Box::pin(store.append_in(&transaction, &batch));
        let mut appended = None;
        for _ in 0..steps {
            appended = appended.or_else(|| (&mut appending).now_or_never());
            // Requests are answered in order, so after this the append can take its next step.
            transaction.batch_execute("SELECT 1").await.unwrap();
        }
        drop(appending);
        transaction.commit().await.unwrap();
        assert_eq!(store.head().await, Ok(appended.is_some().into()), "after {steps} steps");
        if let Some(appended) = appended {
            assert!(steps > 3 && appended.unwrap().offsets == (1..2));
            break;
        }
    }
}
