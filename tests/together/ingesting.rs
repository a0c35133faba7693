use std::{io::ErrorKind, process::Command};

use futures::TryStreamExt;
use thalweg::{
    OpenError,
    formats::{Duplicates, Options},
    ingest::{Pattern, Query, SeriesChanged, View},
    log::{LogExt, Start, Trim},
};

use crate::{Site, ingest};

#[tokio::test]
async fn a_revision_reaches_a_follower_and_its_history_outlives_the_log() {
    let site = Site::new();
    let (writer, reader) = (site.open().await, site.open().await);
    let mut news = reader.log().follow("ingest/*".parse().unwrap(), Start::Oldest);
    ingest(&writer, Options::default(), "time,stage\n2026-03-01,1.2\n2026-03-02,1.3\n").await;
    ingest(&writer, Options::default(), "time,stage\n2026-03-01,1.2\n2026-03-02,1.4\n").await;

    news.try_next().await.unwrap();
    let revision: SeriesChanged = news.try_next().await.unwrap().unwrap().payload_as().unwrap();
    assert_eq!(revision.touched.to_string(), "2026-03-02T00:00:00Z..2026-03-02T00:00:00.000001Z");

    assert_eq!(writer.log().trim(Trim::through(Pattern::all(), i64::MAX)).await.unwrap().events, 4);
    let target = reader.target();
    let history =
        Query::new("weir/stage").within(revision.touched).view(View::History).stream(&*target);
    let values: Vec<_> =
        history.map_ok(|version| version.reading.value).try_collect().await.unwrap();
    assert_eq!(values, [1.3, 1.4]);
}

#[tokio::test(flavor = "multi_thread")]
async fn passes_racing_from_separate_handles_each_commit_whole() {
    let site = Site::new();
    let mut racing = Vec::new();
    for value in 1..=6 {
        let database = site.open().await;
        let file = format!("time,a,b\n2026-03-01,{value},{value}\n");
        racing
            .push(tokio::spawn(async move { ingest(&database, Options::default(), &file).await }));
    }
    let mut reports = futures::future::try_join_all(racing).await.unwrap();
    reports.sort_by_key(|report| report.pass);
    let seen: Vec<_> =
        reports.iter().map(|r| (r.pass.unwrap(), r.counts.new, r.counts.changed)).collect();
    assert_eq!(seen, [(1, 2, 0), (2, 0, 2), (3, 0, 2), (4, 0, 2), (5, 0, 2), (6, 0, 2)]);
}

#[tokio::test]
async fn the_systems_own_sqlite3_reads_the_views() {
    let site = Site::new();
    let mut options = Options::default();
    (options.qualifier, options.duplicates) = (Some("code".into()), Some(Duplicates::Replicate));
    ingest(&site.open().await, options, "time,stage,code\n2026-03-01,1.25,P\n2026-03-01,2,\n")
        .await;

    let both = "select * from readings; select series, first_time, readings from series;
                select replicate, value, superseded_by, valid_from > '2' as dated from versions";
    let query = [&site.path("store.db"), "-header", both];
    let output = match Command::new("sqlite3").args(query).output() {
        Err(error) if error.kind() == ErrorKind::NotFound && std::env::var_os("CI").is_none() => {
            return eprintln!("skipped: sqlite3 is not installed");
        }
        output => output.unwrap(),
    };
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "series|time|replicate|value|qualifier|pass\n\
         weir/stage|2026-03-01T00:00:00.000000Z|0|1.25|P|1\n\
         weir/stage|2026-03-01T00:00:00.000000Z|1|2.0||1\n\
         series|first_time|readings\n\
         weir/stage|2026-03-01T00:00:00.000000Z|2\n\
         replicate|value|superseded_by|dated\n0|1.25||1\n1|2.0||1\n"
    );
}

#[tokio::test]
async fn an_unknown_url_is_refused_without_showing_its_password() {
    let error = thalweg::open("mysql://root:secret@localhost/db").await.unwrap_err();
    assert!(matches!(error, OpenError::UnknownScheme(_)) && !error.to_string().contains("secret"));
}
