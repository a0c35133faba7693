//! Connections that go silent, several hosts, and standbys.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use thalweg::{
    log::{AppendError, Error, Read},
    store::{Changes, Commit, CommitError, Store},
};

use super::*;

const SILENCE: Duration = Duration::from_millis(500);

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn followers_and_publishers_go_on_when_every_open_connection_goes_silent() {
    let server = Postgres::shared();
    let (proxy, direct) = (Proxy::to(server.address()).await, server.new_store());
    let url = direct.replace(&server.address().to_string(), &proxy.address.to_string());
    let store = Options::new().silence(SILENCE).open(&url).await.unwrap();
    let mut follower = store.follow(Pattern::all(), Start::Oldest);
    for offset in 1..=3 {
        let (published, followed) = tokio::join!(store.publish("a", &0), follower.try_next());
        assert_eq!((published, followed.unwrap().unwrap().offset), (Ok(offset), offset));
        proxy.hang();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_outwaits_the_deadline_while_the_server_works_and_frees_its_locks_once_it_is_silent()
 {
    let server = Postgres::shared();
    let (proxy, direct) = (Proxy::to(server.address()).await, server.new_store());
    let url = direct.replace(&server.address().to_string(), &proxy.address.to_string());
    // With no patience, a connection that was dropped would show as an error.
    let store = Options::new().silence(SILENCE).patience(Duration::ZERO).open(&url).await.unwrap();
    let (db, schema) = (connect(server).await, schema_of(&url));
    let lock = format!("BEGIN; SELECT FROM {schema}.head_lock FOR UPDATE");

    db.batch_execute(&lock).await.unwrap();
    let (published, _) =
        tokio::join!(store.publish("a", &0), db.batch_execute("SELECT pg_sleep(1.5); COMMIT"));
    assert_eq!(published, Ok(1));

    db.batch_execute(&lock).await.unwrap();
    let hang_once_it_waits = async {
        let waiting = "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))";
        while db.query(waiting, &[]).await.unwrap().is_empty() {}
        proxy.hang();
        db.batch_execute("COMMIT").await.unwrap();
    };
    let (lost, ()) = tokio::join!(store.publish("a", &0), hang_once_it_waits);
    assert!(
        matches!(&lost, Err(AppendError::Refused(cause)) if cause.to_string().contains("did not answer")),
        "{lost:?}"
    );
    // This is well short of the time after which the server itself would end the transaction.
    let impatient =
        Options::new().lock_timeout(Duration::from_secs(3)).open(&direct).await.unwrap();
    assert_eq!(impatient.publish("a", &0).await, Ok(2));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn of_several_hosts_the_right_one_is_taken_past_any_that_is_down_or_hangs() {
    let primary = Postgres::start();
    PostgresStore::open(&primary.url()).await.unwrap();
    let standby = primary.standby();
    let hung = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let down = format!("127.0.0.1:{}", thalweg_test_servers::free_port());
    let [hung, primary, standby] =
        [hung.local_addr().unwrap(), primary.address(), standby.address()];
    for (hosts, wanted, outcome) in [
        (format!("{hung},{down},{standby},{primary}"), "", "writes"),
        (format!("{standby},{primary}"), "read-write", "writes"),
        (format!("{hung},{standby},{primary}"), "any", "is a standby"),
        (format!("{primary},{standby}"), "read-only", "is a standby"),
        (format!("{primary},{standby}"), "standby", "is a standby"),
        (format!("{primary},{standby}"), "prefer-standby", "is a standby"),
        (format!("{down},{primary}"), "prefer-standby", "writes"),
        (format!("{standby}"), "", "is a standby"),
        (format!("{standby},{down}"), "primary", "is a standby"),
        (format!("{hung}"), "", "did not answer within 2 s"),
        (format!("{primary}"), "master", "prefer-standby"),
    ] {
        let url = format!(
            "postgres://thalweg@{hosts}/postgres?connect_timeout=2&target_session_attrs={wanted}"
        );
        let said = match Options::new().patience(Duration::ZERO).open(&url).await {
            Ok(store) => store
                .publish("a", &0)
                .await
                .map_or_else(|error| error.to_string(), |_| "writes".into()),
            Err(error) => error.to_string(),
        };
        assert!(said.contains(outcome), "{url}: {said}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_no_standby_has_is_not_confirmed_when_it_is_sent_again_either() {
    let mut server = Postgres::start();
    PostgresStore::open(&server.url()).await.unwrap();
    server.restart("-c synchronous_standby_names=absent");
    let store =
        Options::new().silence(SILENCE).lock_timeout(SILENCE).open(&server.url()).await.unwrap();
    let db = connect(&server).await;
    // What they wrote then shows, though it is on the primary alone.
    let end_waits = async || {
        let end = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
        assert_eq!(db.query(end, &[]).await.unwrap().len(), 1);
    };
    let (mut batch, mut changes) = (one_event("a"), Changes::new("t", "s").unwrap());
    batch.idempotency_key("append").unwrap();
    changes.put("k", &0).unwrap();
    let mut commit = Commit::from(changes);
    commit.idempotency_key("commit").unwrap();
    for _ in 0..2 {
        let appended = store.append(batch.clone()).await;
        assert!(
            matches!(&appended, Err(AppendError::Unknown(cause)) if cause.to_string().contains("standby")),
            "{appended:?}"
        );
        end_waits().await;
        assert!(matches!(store.commit(commit.clone()).await, Err(CommitError::Unknown(_))));
        end_waits().await;
        assert_eq!(store.head().await, Ok(2));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn after_a_failover_to_a_standby_that_was_behind_every_reader_is_told() {
    let (mut primary, site) = (Postgres::start(), crate::Site::new());
    let file = |value: u8| format!("time,v\n2026-03-01,{value}\n");
    crate::ingest(&thalweg::open(&primary.url()).await.unwrap(), Default::default(), &file(1))
        .await;
    let mut standby = primary.standby();
    standby.crash();

    let url = format!("postgres://thalweg@{},{}/postgres", primary.address(), standby.address());
    let (database, client) = (thalweg::open(&url).await.unwrap(), serve(&url).await);
    crate::ingest(&database, Default::default(), &file(2)).await;
    let log = database.log();
    let mut followers =
        [log.follow(Pattern::all(), Start::Oldest), client.follow(Pattern::all(), Start::Oldest)];
    for follower in &mut followers {
        assert_eq!(follower.take(4).try_collect::<Vec<_>>().await.unwrap().len(), 4);
    }
    let cursor = log.read(Read::new(Pattern::all())).await.unwrap().next;
    let replica = thalweg::open_replica(site.path("replica.db")).unwrap();
    replica.subscribe("all", "readings", vec![Pattern::all()]).unwrap();
    let pulled_value = async || {
        replica.puller(std::sync::Arc::new(client.clone())).sync(|_| {}).await.unwrap();
        let copy = replica.snapshot().unwrap();
        copy.connection()
            .query_row("SELECT value FROM readings", [], |row| row.get::<_, f64>(0))
            .unwrap()
    };
    assert_eq!(pulled_value().await, 2.0);

    primary.crash();
    standby.restart("");
    connect(&standby).await.batch_execute("SELECT pg_promote()").await.unwrap();
    // The new history is as long as the old, and then longer.
    crate::ingest(&database, Default::default(), &file(3)).await;
    assert_eq!(pulled_value().await, 3.0);
    log.publish("a", &0).await.unwrap();
    let went_back =
        |error: Error| matches!(error, Error::PastHead { .. } | Error::HistoryChanged { .. });
    for follower in &mut followers {
        let told = follower.try_next().await;
        assert!(told.clone().is_err_and(went_back), "{told:?}");
    }
    assert!(client.read(Read::new(Pattern::all()).start(cursor)).await.is_err_and(went_back));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_write_outwaits_a_locked_table_and_a_pooler_with_no_connection_to_spare() {
    let server = Postgres::shared();
    let pooler = thalweg_test_servers::PgBouncer::start(
        server.address(),
        "pool_mode = transaction\ndefault_pool_size = 1",
    );
    let db = connect(server).await;
    for address in [server.address(), pooler.address] {
        let url = server.new_store().replace(&server.address().to_string(), &address.to_string());
        let store =
            Options::new().silence(SILENCE).patience(Duration::ZERO).open(&url).await.unwrap();
        db.batch_execute(&format!("BEGIN; LOCK {}.streams", schema_of(&url))).await.unwrap();
        let (published, _) =
            tokio::join!(store.publish("a", &0), db.batch_execute("SELECT pg_sleep(2); COMMIT"));
        assert_eq!(published, Ok(1));
    }
}
