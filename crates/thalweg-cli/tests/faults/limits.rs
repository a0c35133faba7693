//! Each limit is accepted exactly, and refused by name one past it, in a process with capped memory.
//! The largest are left to `cargo xtask soak --limits`.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, setrlimit};
use thalweg::{
    Database,
    feed::Unit,
    formats::{Options, Reader, Window},
    ingest::{
        Driver, Pass, Payload, Reading,
        chrono::{TimeZone, Utc},
    },
    log::{Batch, Event, LogExt, Pattern},
    server::{Config, Server},
    store::Changes,
    tap::{Filter, Hook},
    wire::limits::*,
};

use crate::{Site, child::this_program};

/// Runs this test again in a process that can have `mebibytes`, and returns whether this is that one.
fn is_capped(mebibytes: u64) -> bool {
    if std::env::var_os("THALWEG_CAPPED").is_some() {
        setrlimit(Resource::RLIMIT_DATA, mebibytes << 20, mebibytes << 20).unwrap();
        return true;
    }
    let mut again = this_program(std::thread::current().name().unwrap());
    let output = again.env("THALWEG_CAPPED", "").output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(out.contains("1 passed"), "{out}{err}");
    false
}

async fn at_and_past(limit: usize, attempt: impl AsyncFn(&Database, usize) -> Result<()>) {
    let site = Site::new();
    let database = thalweg::open(&site.store()).await.unwrap();
    let error = attempt(&database, limit + 1).await.unwrap_err().to_string();
    assert!(error.contains(&limit.to_string()), "{error}");
    let stored = thalweg::dump::check(database.dump().unwrap()).await.unwrap();
    assert_eq!((stored.events, stored.rows, stored.units), (0, 0, 0));
    attempt(&database, limit).await.unwrap();
    thalweg::dump::check(database.dump().unwrap()).await.unwrap();
}

/// JSON of this many bytes.
fn text(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes - 2))
}

async fn publish(database: &Database, stream: &str, json: &str) -> Result<()> {
    Ok(database.log().publish_event(Event::from_json(stream, json)?).await.map(drop)?)
}

async fn ingest(database: &Database, file: impl Read) -> Result<()> {
    let pass = Reader::new("weir", Options::default()).read(file)?.into_pass(Window::File)?;
    ensure!(Driver::new(database.target()).submit(pass).await?.counts.new > 0);
    Ok(())
}

#[tokio::test]
async fn one_thing() {
    if !is_capped(96) {
        return;
    }
    at_and_past(MAX_NAME_BYTES, async |db, n| publish(db, &"a".repeat(n), "1").await).await;
    at_and_past(MAX_PAYLOAD_BYTES, async |db, n| publish(db, "a", &text(n)).await).await;
    let nested = |n| "[".repeat(n) + &"]".repeat(n);
    at_and_past(MAX_JSON_DEPTH, async |db, n| publish(db, "a", &nested(n)).await).await;
    at_and_past(MAX_PAYLOAD_BYTES, async |db, n| {
        Ok(db.queue().push("a", vec![Unit::new("a", vec![0; n]).into()]).await.map(drop)?)
    })
    .await;
    at_and_past(MAX_ROW_VALUE_BYTES, async |db, n| {
        let mut changes = Changes::new("t", "s")?;
        changes.put_json("k", text(n))?;
        Ok(db.store().unwrap().commit(changes.into()).await.map(drop)?)
    })
    .await;
    at_and_past(MAX_LINE_BYTES, async |db, n| {
        ingest(db, format!("time,v\n2026-03-01,1\n2026-03-02,{}2\n", " ".repeat(n - 12)).as_bytes())
            .await
    })
    .await;
    at_and_past(*YEARS.end() as usize, async |db, year| {
        let time = Utc.with_ymd_and_hms(year as i32, 12, 31, 23, 59, 59).unwrap();
        let pass =
            Pass::partial("a").with(Payload::new("a/v", None, vec![Reading::new(time, f64::MAX)]));
        Ok(db.target().submit(&pass).await.map(drop)?)
    })
    .await;
}

#[tokio::test]
async fn counts_of_things() {
    if !is_capped(96) {
        return;
    }
    at_and_past(MAX_GRANTS, async |db, n| {
        let grants = (0..n).map(|n| format!("read:{n}").parse()).collect::<Result<_, _>>()?;
        Ok(db.tokens().create("a", grants).await.map(drop)?)
    })
    .await;
    let tap = |hook: &Hook, capacity| hook.tap(Filter::default(), capacity);
    at_and_past(MAX_TAP_CAPACITY, async |_, n| Ok(tap(&Hook::new("a"), n).map(drop)?)).await;
    at_and_past(MAX_TAPS, async |_, n| {
        let hook = Hook::new("a");
        Ok((0..n).map(|_| tap(&hook, 1)).collect::<Result<Vec<_>, _>>().map(drop)?)
    })
    .await;
    let subscribe = async |db: &Database, subscriptions, scopes| {
        let site = Site::new();
        let replica = thalweg::open_replica(site.path("replica.db"))?;
        let scopes =
            (0..scopes).map(|n| Pattern::new(format!("{n}/*"))).collect::<Result<Vec<_>, _>>()?;
        (0..subscriptions)
            .try_for_each(|n| replica.subscribe(&format!("{n}"), "t", scopes.clone()))?;
        let mut puller = replica.puller(db.transport());
        ensure!(puller.step().await?.notices.is_empty());
        Ok(())
    };
    at_and_past(MAX_SUBSCRIPTIONS, async |db, n| subscribe(db, n, 1).await).await;
    at_and_past(MAX_SUBSCRIPTION_SCOPES, async |db, n| subscribe(db, 1, n).await).await;
}

#[tokio::test]
async fn batches() {
    if !is_capped(256) {
        return;
    }
    // Beside a name of one byte, these come to `bytes`.
    let pieces = |bytes: usize| {
        (0..128).map(move |n| bytes / 128 - 1 + if n == 0 { bytes % 128 } else { 0 })
    };
    at_and_past(MAX_APPEND_BYTES, async |db, n| {
        let mut batch = Batch::new();
        pieces(n)
            .try_for_each(|bytes| batch.push(Event::from_json("a", &text(bytes))?).map(drop))?;
        Ok(db.log().append(batch).await.map(drop)?)
    })
    .await;
    at_and_past(MAX_APPEND_BYTES, async |db, n| {
        let units = pieces(n).map(|bytes| Unit::new("a", vec![1; bytes]).into());
        Ok(db.queue().push("a", units.collect()).await.map(drop)?)
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a release build"]
async fn http_bodies() {
    if !is_capped(768) {
        return;
    }
    for (limit, route, json) in [
        (MAX_BODY_BYTES, "trim", r#"{"pattern":"a","through":0}"#),
        (MAX_BATCH_BODY_BYTES, "append", r#"{"events":[{"stream":"a","payload":1}]}"#),
        (MAX_INGEST_BODY_BYTES, "passes", r#"{"source":"a"}"#),
    ] {
        at_and_past(limit, async |db, bytes| {
            let server = Server::start(db.store().unwrap(), db.queue(), Config::default()).await?;
            let listener = server.bind("127.0.0.1:0").await?;
            let (address, mut answer) = (listener.address(), String::new());
            let asking = tokio::task::spawn_blocking(move || {
                let mut stream = TcpStream::connect(address)?;
                write!(
                    stream,
                    "POST /v1/{route} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n"
                )?;
                write!(
                    stream,
                    "content-type: application/json\r\ncontent-length: {bytes}\r\n\r\n"
                )?;
                // One that is too long is refused by its head alone.
                let sent = if bytes > limit { 0 } else { bytes as u64 };
                io::copy(&mut json.as_bytes().chain(io::repeat(b' ')).take(sent), &mut stream)?;
                stream.read_to_string(&mut answer)?;
                ensure!(answer.starts_with("HTTP/1.1 200"), answer);
                Ok(())
            });
            tokio::select! {
                answer = asking => answer?,
                () = listener.serve(std::future::pending()) => unreachable!(),
            }
        })
        .await;
    }
}

/// A file that is made as it is read.
struct Generated<I>(I, io::Cursor<String>);

impl<I: Iterator<Item = String>> Read for Generated<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.position() == self.1.get_ref().len() as u64 {
            self.1 = io::Cursor::new(self.0.next().unwrap_or_default());
        }
        self.1.read(buffer)
    }
}

fn file(header: &str, lines: impl Iterator<Item = String>) -> impl Read {
    Generated(lines, io::Cursor::new(header.to_owned()))
}

#[tokio::test]
#[ignore = "needs a release build"]
async fn series_in_a_pass() {
    if is_capped(768) {
        let lines = |n| (0..n).map(|site| format!("2026-03-01,s{site},1\n"));
        at_and_past(MAX_PASS_SERIES, async |db, n| {
            let mut options = Options::default();
            options.set("site", "site")?;
            let parsed = Reader::new("weir", options).read(file("time,site,v\n", lines(n)))?;
            Ok(Driver::new(db.target()).submit(parsed.into_pass(Window::File)?).await.map(drop)?)
        })
        .await;
    }
}

/// The readings would take twenty times the memory that there is.
#[test]
fn too_many_readings_are_refused_before_any_is_held() {
    if is_capped(96) {
        // Taking one column a thousand times makes as many readings as a file too slow for a test.
        let mut options = Options::default();
        options.value = (0..1000).map(|n| format!("v={n}")).collect();
        let lines = (0..50_500).map(|n| format!("{},1\n", 1_700_000_000 + n));
        let error = Reader::new("weir", options).read(file("time,v\n", lines)).unwrap_err();
        assert_eq!(error.to_string(), "the pass is over the limit of 50000000 readings");
    }
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn readings_in_a_pass() {
    if is_capped(8 << 10) {
        let line = |n: usize, row: usize| {
            let time = Utc.timestamp_opt(60 * row as i64, 0).unwrap();
            let cells = (row * 10..).take(10).map(|cell| if cell < n { ",1.5" } else { "," });
            format!("{time:?}{}\n", cells.collect::<String>())
        };
        let lines = |n: usize| (0..n.div_ceil(10)).map(move |row| line(n, row));
        let header = "time,a,b,c,d,e,f,g,h,i,j\n";
        at_and_past(MAX_PASS_READINGS, async |db, n| ingest(db, file(header, lines(n))).await)
            .await;
    }
}

#[tokio::test]
#[ignore = "takes minutes, and 9 GiB of disk"]
async fn bytes_in_a_file() {
    if is_capped(256) {
        let remarks = || std::iter::repeat(format!("#{}\n", "-".repeat(60_000)));
        let whole = || file("time,v\n2026-03-01,1\n", remarks());
        at_and_past(MAX_FILE_BYTES as usize, async |db, n| {
            ingest(db, whole().take(n as u64)).await
        })
        .await;
    }
}
