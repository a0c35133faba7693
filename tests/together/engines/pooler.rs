//! Poolers. One that loses its server answers with an error of its own, whatever the server has done.

use thalweg::{
    feed::{Claim, Queue, Unit, Verdict},
    log::{AppendError, StorageError},
};
use thalweg_test_servers::PgBouncer;

use super::*;

/// An `ErrorResponse`, with only the fields that a pooler gives it.
fn error_response(severity: &str, code: &str) -> Vec<u8> {
    let fields = format!("S{severity}\0C{code}\0Mserver conn crashed?\0\0");
    [b"E", &(fields.len() as u32 + 4).to_be_bytes()[..], fields.as_bytes()].concat()
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn an_append_is_stored_once_if_pgbouncer_loses_the_answer_to_its_commit() {
    let server = Postgres::shared();
    let proxy = Proxy::to(server.address()).await;
    let pooler = PgBouncer::start(proxy.address, "");
    let url = server.new_store();
    let url = url.replace(&server.address().to_string(), &pooler.address.to_string());
    let store = PostgresStore::open(&url).await.unwrap();

    proxy.replace_answer_to("COMMIT\0", Vec::new());
    let appended = store.append(one_event("a")).await;
    let is_pgbouncers = |cause: &StorageError| cause.to_string().contains("server conn crashed");
    assert!(
        matches!(&appended, Err(AppendError::Unknown(cause)) if is_pgbouncers(cause)),
        "{appended:?}"
    );
    assert_eq!(store.publish("a", &0).await, Ok(2));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_committed_is_not_repeated_whatever_error_a_pooler_gives() {
    let server = Postgres::shared();
    let proxy = Proxy::to(server.address()).await;
    for (severity, code) in [("ERROR", "08P01"), ("FATAL", "57P01"), ("FATAL", "XX000")] {
        let url =
            server.new_store().replace(&server.address().to_string(), &proxy.address.to_string());
        let store = PostgresStore::open(&url).await.unwrap();
        let fail_next_commit =
            || proxy.replace_answer_to("COMMIT\0", error_response(severity, code));

        fail_next_commit();
        let appended = store.append(one_event("a")).await;
        assert!(matches!(appended, Err(AppendError::Unknown(_))), "{code}: {appended:?}");
        assert_eq!(store.head().await, Ok(1));

        fail_next_commit();
        store.push("jobs", vec![Unit::new("a", vec![]).into(); 2]).await.unwrap_err();
        fail_next_commit();
        store
            .claim("jobs", Claim::new(1, std::time::Duration::from_hours(1), 1))
            .await
            .unwrap_err();
        let depth = store.depth("jobs").await.unwrap();
        assert_eq!((depth.ready, depth.in_flight), (1, 1));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_postgresql_itself_rejects_is_known_to_be_refused() {
    let server = Postgres::shared();
    let url = server.new_store();
    let store = PostgresStore::open(&url).await.unwrap();
    let forbid = format!("ALTER TABLE {}.events ADD CHECK (stream <> 'a')", schema_of(&url));
    connect(server).await.batch_execute(&forbid).await.unwrap();
    assert!(matches!(store.append(one_event("a")).await, Err(AppendError::Refused(_))));
    assert_eq!(store.publish("b", &0).await, Ok(1));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn stores_share_two_connections_through_a_transaction_pooler_and_leave_nothing_on_them() {
    let server = Postgres::shared();
    let pooler =
        PgBouncer::start(server.address(), "pool_mode = transaction\ndefault_pool_size = 2");
    let pooled =
        |url: String| url.replace(&server.address().to_string(), &pooler.address.to_string());
    let use_a_store = async |_| {
        let database = thalweg::open(&pooled(server.new_store())).await.unwrap();
        let (log, queue) = (database.log(), database.queue());
        let mut follower = log.follow("a".parse().unwrap(), Start::Oldest);
        for round in 0..10 {
            let file = format!("time,v\n2026-03-01,{round}\n");
            assert_eq!(
                crate::ingest(&database, Default::default(), &file).await.pass,
                Some(round + 1)
            );
            let (offset, event) = tokio::join!(
                log.publish("a", &round),
                futures::TryStreamExt::try_next(&mut follower)
            );
            assert_eq!(offset, Ok(event.unwrap().unwrap().offset));
            queue.push("jobs", vec![Unit::new(round.to_string(), vec![]).into()]).await.unwrap();
            let claimed = queue
                .claim("jobs", Claim::new(9, std::time::Duration::from_hours(1), 1))
                .await
                .unwrap();
            assert_eq!(claimed.leases[0].unit.id, round.to_string());
            queue.settle("jobs", vec![(claimed.leases[0].ticket, Verdict::Done)]).await.unwrap();
        }
    };
    futures::future::join_all((0..4).map(use_a_store)).await;
    let left = connect_to(&pooled(server.url()))
        .await
        .query_typed(
            "SELECT name FROM pg_prepared_statements UNION ALL SELECT pg_listening_channels()",
            &[],
        )
        .await;
    assert_eq!(left.unwrap().len(), 0);
}
