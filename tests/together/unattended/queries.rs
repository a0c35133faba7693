use thalweg::{postgres::tokio_postgres, sqlite::rusqlite::Connection};
use thalweg_test_servers::Postgres;

use super::*;

#[tokio::test]
async fn a_query_of_sqlite_follows_its_rows_within_the_window_and_cannot_write() {
    let station = Station::new();
    let keys = |sql: &str| {
        format!("from = 'lims.db'\nsql = \"{sql}\"\ntimeout = '1s'\nsince = '2000-01-01'")
    };
    let query = keys(
        "SELECT at AS time, v FROM results WHERE unixepoch(at) >= unixepoch(:from) AND at < :to; -- all",
    );
    station.fails(&query, "unable to open").await;
    assert!(!std::fs::exists(station.site.path("lims.db")).unwrap());

    let lims = Connection::open(station.site.path("lims.db")).unwrap();
    let run = |sql| lims.execute_batch(sql).unwrap();
    run("CREATE TABLE results (at, v); INSERT INTO results VALUES ('2001-01-01 12:00', 1.234), \
         (datetime('now', '-3 days'), 2), (datetime('now', '-2 days'), '<0.5'), (datetime('now', '-1 days'), 4)");
    assert_eq!(station.poll(&query).await, "applied +4 ~0 -0");
    run("UPDATE results SET v = 7 WHERE rowid IN (1, 2); DELETE FROM results WHERE v = 4");
    assert_eq!(station.poll(&query).await, "applied +0 ~1 -1");
    assert_eq!(station.values("weir/v").await, [1.234, 7.0, 0.5]);

    let copy = format!("VACUUM INTO '{}'", station.site.path("copy.db"));
    for (sql, cause) in [
        ("DELETE FROM results WHERE at < :to RETURNING *", "only reads"),
        ("SELECT :to; DELETE FROM results", "Multiple statements"),
        ("SELECT x'00' AS photo, :to", "\"photo\" holds bytes"),
        (
            "WITH RECURSIVE n(i) AS (SELECT :to UNION ALL SELECT i FROM n) SELECT count(*) FROM n",
            "longer than 1s",
        ),
    ] {
        station.fails(&keys(sql), cause).await;
    }
    station.fails(&format!("from = 'lims.db'\nsql = \"{copy}\""), "only reads").await;
    assert_eq!(lims.query_row("SELECT count(*) FROM results", [], |row| row.get(0)), Ok(3));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_query_of_postgres_binds_the_window_to_any_type_and_cannot_write() {
    let url = Postgres::shared().url();
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let rows = "CREATE TABLE lims AS SELECT at, at AT TIME ZONE INTERVAL '+05:30' AS local, at::date AS day, \
                extract(epoch FROM at)::int8 AS epoch, n + 0.1 AS exact, n * 0.1::float8 AS float, NULL::int AS none \
                FROM generate_series(1, 3) AS n, LATERAL (SELECT date_trunc('second', now()) - n * interval '20 days' AS at) t; \
                CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM lims RETURNING 1' LANGUAGE sql";
    client.batch_execute(rows).await.unwrap();
    let keys = |sql: &str| {
        format!("from = '{url}'\nsql = '{sql}'\nzone = '+05:30'\nsweep = 'never'\nlookback = '50d'")
    };

    let station = Station::new();
    for (time, by, outcome) in [
        ("at", "at", "applied +4 ~0 -0"),
        ("local", "local", "unchanged +0 ~0 -0"),
        ("at", "day", "unchanged +0 ~0 -0"),
        ("at", "epoch", "unchanged +0 ~0 -0"),
    ] {
        let sql = format!(
            "SELECT {time} AS time, exact, float, none FROM lims WHERE {by} < :to AND {by} >= :from;"
        );
        assert_eq!(station.poll(&keys(&sql)).await, outcome, "{sql}");
    }
    assert_eq!(station.values("weir/exact").await, [2.1, 1.1]);
    for (sql, cause) in [
        ("SELECT wipe(), :to::date", "read-only transaction"),
        ("SELECT :to::date) a; DELETE FROM lims; SELECT * FROM (SELECT 1", "multiple commands"),
        ("SELECT gone, :to::date FROM lims", "\"gone\" does not exist"),
    ] {
        station.fails(&keys(sql), cause).await;
    }
    assert_eq!(client.query("SELECT * FROM lims", &[]).await.unwrap().len(), 3);
}

#[tokio::test]
async fn a_sum_over_a_period_that_the_window_cuts_is_left_as_it_was() {
    for period in ["start of day", "start of month"] {
        let station = Station::new();
        let lims = Connection::open(station.site.path("lims.db")).unwrap();
        let hours = "CREATE TABLE rain AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 3000)
            SELECT unixepoch() - 3600 * i AS at FROM n";
        lims.execute_batch(hours).unwrap();
        let keys = format!(
            "from = 'lims.db'\nsince = '2000-01-01'\nlookback = '45d'\nsql = \"SELECT date(at, 'unixepoch', '{period}') \
             AS time, count(*) AS v FROM rain WHERE at >= unixepoch(:from) GROUP BY 1\""
        );
        station.poll(&keys).await;
        assert_eq!(station.poll(&keys).await, "unchanged +0 ~0 -0");
        assert_eq!(station.values("weir/v").await.iter().sum::<f64>(), 3000.0);
    }
}
