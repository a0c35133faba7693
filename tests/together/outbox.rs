//! Publishing by an insert in the application's own transaction.

use futures::{StreamExt, TryStreamExt, future::join_all};
use thalweg::{
    log::{Log, LogExt, Pattern, Start},
    postgres::{self, tokio_postgres},
    sqlite::rusqlite,
};
use thalweg_test_servers::Postgres;

use crate::*;

/// The same SQL for both engines. It makes six events.
const ROWS: &str = r#"
    BEGIN; INSERT INTO thalweg_outbox (stream, payload) VALUES ('a', '"rolled back"'); ROLLBACK;
    BEGIN;
    INSERT INTO thalweg_outbox (stream, payload, key) VALUES ('a', '{ "n": 1.50 }', 'k');
    INSERT INTO thalweg_outbox (stream, payload) VALUES ('a', '{oops'), ('thalweg/own', '1'), (NULL, '1'), ('a', NULL);
    INSERT INTO thalweg_outbox (stream, payload) VALUES ('b', '2');
    COMMIT"#;
const SET_ASIDE: &str = "SELECT error FROM thalweg_outbox ORDER BY id";
const MEND: &str = "UPDATE thalweg_outbox SET payload = '3', error = NULL WHERE payload = '{oops'";

/// `stream key payload` of the `count` events after an offset, once they have come.
async fn events(log: &(impl Log + Clone + 'static), after: i64, count: usize) -> Vec<String> {
    let events = log.follow(Pattern::all(), Start::After(after)).take(count).map_ok(|event| {
        format!(
            "{} {} {}",
            event.stream,
            event.key.unwrap_or_default(),
            String::from_utf8(event.payload).unwrap()
        )
    });
    events.try_collect().await.unwrap()
}

fn assert_drained(events: &[String], errors: &[String]) {
    assert_eq!([&events[0], &events[5]], [r#"a k {"n":1.50}"#, "b  2"]);
    assert!(events[1..5].iter().all(|event| event.starts_with("outbox/rejected")), "{events:?}");
    let causes = ["JSON", "reserved", "no stream", "no payload"];
    assert!(
        errors.len() == 4 && errors.iter().zip(causes).all(|(error, cause)| error.contains(cause)),
        "{errors:?}"
    );
}

#[tokio::test]
async fn on_sqlite_a_committed_row_is_published_once_and_a_bad_one_set_aside() {
    let site = Site::new();
    let [one, another] = [site.open().await, site.open().await];
    let log = one.log();
    let db = rusqlite::Connection::open(site.path("store.db")).unwrap();
    db.execute_batch(ROWS).unwrap();
    let drained = events(&log, 0, 6).await;
    let errors: Vec<_> =
        db.prepare(SET_ASIDE).unwrap().query_map([], |row| row.get(0)).unwrap().flatten().collect();
    assert_drained(&drained, &errors);
    db.execute_batch(MEND).unwrap();
    assert_eq!(events(&log, 6, 1).await, ["a  3"]);

    // What is inserted while no process has the store is there once it is opened.
    drop((one, another, log));
    db.execute_batch(
        "INSERT INTO thalweg_outbox (stream, payload) VALUES ('big', zeroblob(5000000));
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2500)
         INSERT INTO thalweg_outbox (stream, payload) SELECT 'many', i FROM n",
    )
    .unwrap();
    let log = site.open().await.log();
    assert_eq!(log.head().await, Ok(2508));
    let late = events(&log, 7, 2501).await;
    assert!(
        late[0].contains("over the limit")
            && late[1..].iter().cloned().eq((1..=2500).map(|n| format!("many  {n}")))
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_rows_come_once_in_the_order_of_their_commits() {
    let server = Postgres::start();
    let connect = async || {
        let (client, wire) =
            tokio_postgres::connect(&server.url(), tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(wire);
        client.batch_execute("SET search_path = public").await.unwrap();
        client
    };
    let open = async |poll| {
        postgres::Options::new().poll_interval(poll).open(&server.url()).await.unwrap()
    };
    let insert =
        |n: &str| format!("INSERT INTO thalweg_outbox (stream, payload) VALUES ('a', '{n}')");
    let log = open(std::time::Duration::MAX).await;
    let (slow, quick) = (connect().await, connect().await);
    // An application needs no right but this.
    let role = "CREATE ROLE app; GRANT INSERT ON thalweg_outbox TO app; SET ROLE app";
    slow.batch_execute(role).await.unwrap();

    // Whether or not the outbox is emptied between the two commits.
    for (after, is_emptied) in [(0, false), (2, true)] {
        slow.batch_execute(&format!("BEGIN; {}", insert("1"))).await.unwrap();
        quick.batch_execute(&insert("2")).await.unwrap();
        if is_emptied {
            log.notify().await;
        }
        slow.batch_execute("COMMIT").await.unwrap();
        log.notify().await;
        assert_eq!(events(&log, after, 2).await, ["a  2", "a  1"]);
    }

    let _polling = open(std::time::Duration::from_millis(10)).await;
    quick.batch_execute(ROWS).await.unwrap();
    let drained = events(&log, 4, 6).await;
    let errors: Vec<_> =
        quick.query(SET_ASIDE, &[]).await.unwrap().iter().map(|row| row.get(0)).collect();
    assert_drained(&drained, &errors);

    let many = "INSERT INTO thalweg_outbox (stream, payload) SELECT 'many', to_jsonb(n) FROM generate_series(1, 2500) AS n";
    quick.batch_execute(&format!("{many}; {MEND}")).await.unwrap();
    join_all([(); 3].map(|()| log.notify())).await;
    assert_eq!(log.head().await, Ok(2511));
    assert!(events(&log, 11, 2500).await.into_iter().eq((1..=2500).map(|n| format!("many  {n}"))));
}
