//! How far one PostgreSQL goes: by server processes, under an old snapshot, by what it holds, and through trims.

mod filling;
mod work;

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use thalweg::{
    log::{Pattern, Trim},
    postgres::tokio_postgres::{self, Client, NoTls},
    server::{Config, Server},
};
use thalweg_test_servers::Postgres;
use tokio::time::sleep;

use self::work::Work;
use crate::race::{Setup, short};

pub(crate) const TABLES: [&str; 4] =
    ["scale-servers", "scale-snapshot", "scale-size", "scale-trim"];

pub(crate) async fn report(table: &str, setup: &Setup) -> Result<()> {
    let postgres = Postgres::start();
    match table {
        "scale-servers" => by_processes(&postgres, setup).await,
        "scale-snapshot" => under_a_snapshot(&postgres, setup).await,
        "scale-size" => by_size(&postgres, setup).await,
        _ => through_trims(&postgres, setup).await,
    }
}

async fn connect(postgres: &Postgres) -> Result<Client> {
    let (client, wire) = tokio_postgres::connect(&postgres.url(), NoTls).await?;
    tokio::spawn(wire);
    Ok(client)
}

/// Serves the store at `url` until its input ends, and prints its address.
pub(crate) async fn be_server(url: &str) -> Result<()> {
    let database = thalweg::open(url).await?;
    let store = database.store().context("it is no store")?;
    let server = Server::start(store, database.queue(), Config::default()).await?;
    let listener = server.bind("127.0.0.1:0").await?;
    println!("http://{}", listener.address());
    let input = tokio::task::spawn_blocking(|| std::io::stdin().lines().count());
    listener.serve(async { _ = input.await }).await;
    Ok(())
}

fn start_server(url: &str) -> Result<(Child, String)> {
    let mut command = Command::new(std::env::current_exe()?);
    let mut child =
        command.args(["--serve", url]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let address = BufReader::new(child.stdout.take().context("it has no output")?).lines().next();
    Ok((child, address.context("the server has ended")??))
}

async fn by_processes(postgres: &Postgres, setup: &Setup) -> Result<()> {
    const WORKS: [(Work, usize); 4] = [
        (Work::Append(1), 64),
        (Work::Append(100), 16),
        (Work::Ingest, 16),
        (Work::Units(100), 16),
    ];
    heading("Servers, through HTTP", &WORKS);
    for count in [1, 2, 4] {
        let url = postgres.new_store();
        let (children, addresses): (Vec<_>, Vec<_>) =
            (0..count).map(|_| start_server(&url)).collect::<Result<_>>()?;
        row(&count.to_string(), &addresses, &WORKS, setup).await?;
        for mut child in children {
            child.wait()?;
        }
    }
    Ok(())
}

async fn under_a_snapshot(postgres: &Postgres, setup: &Setup) -> Result<()> {
    const WORKS: [(Work, usize); 3] =
        [(Work::Append(1), 1), (Work::Units(1), 1), (Work::KeyedUnit, 1)];
    heading("Snapshot", &WORKS);
    let urls = [postgres.new_store()];
    row("None", &urls, &WORKS, setup).await?;
    let dump = connect(postgres).await?;
    dump.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await?;
    let database = thalweg::open(&urls[0]).await?;
    let times = [50_000, 2_000, 5_000].map(|times| times / setup.shrink);
    for (work, times) in [Work::Append(1), Work::Units(100), Work::KeyedUnit].into_iter().zip(times)
    {
        for _ in 0..times {
            work.once(&database, 0).await?;
        }
    }
    let label = format!(
        "Older than {} appends, {} units and {} of the key",
        times[0],
        100 * times[1],
        times[2]
    );
    row(&label, &urls, &WORKS, setup).await
}

async fn by_size(postgres: &Postgres, setup: &Setup) -> Result<()> {
    const WORKS: [(Work, usize); 5] = [
        (Work::Append(1), 64),
        (Work::Append(100), 1),
        (Work::Ingest, 1),
        (Work::ReadEvents, 1),
        (Work::ReadSeries, 1),
    ];
    heading("Events and readings stored", &WORKS);
    let (urls, db) = ([postgres.url()], [connect(postgres).await?, connect(postgres).await?]);
    let (database, most) =
        (thalweg::open(&urls[0]).await?, 100_000_000 / setup.shrink.pow(2) as i64);
    filling::seed(&database).await?;
    for size in [most / 100, most] {
        tokio::try_join!(
            filling::events_up_to(&db[0], size),
            filling::readings_up_to(&db[1], size)
        )?;
        row(&short(size as f64), &urls, &WORKS, setup).await?;
    }
    Ok(())
}

/// The log's size as its older half is trimmed and as much is appended, again and again.
async fn through_trims(postgres: &Postgres, setup: &Setup) -> Result<()> {
    let (database, db) = (thalweg::open(&postgres.url()).await?, connect(postgres).await?);
    let half = 2_000_000 / setup.shrink.pow(2) as i64;
    filling::seed(&database).await?;
    println!(
        "\n| Trims of {} | Trimmed a second | GB for twice as many |\n|---|---|---|",
        short(half as f64)
    );
    for trims in 0..=4 {
        let began = Instant::now();
        let trimmed =
            database.log().trim(Trim::through(Pattern::all(), trims * half)).await?.events;
        let rate = trimmed as f64 / began.elapsed().as_secs_f64();
        // A small run trims too little for a vacuum to be due.
        if setup.shrink == 1 {
            until_vacuumed(&db).await?;
        }
        filling::events_up_to(&db, (trims + 2) * half).await?;
        let size = db.query_one("SELECT pg_total_relation_size('thalweg.events')", &[]).await?;
        println!("| {trims} | {} | {:.2} |", short(rate), size.get::<_, i64>(0) as f64 / 1e9);
    }
    Ok(())
}

/// By the server itself.
async fn until_vacuumed(db: &Client) -> Result<()> {
    let is_due = "SELECT n_dead_tup > n_live_tup / 50 FROM pg_stat_user_tables WHERE relid = 'thalweg.events'::regclass";
    // A connection reports what it has deleted up to ten seconds late.
    sleep(Duration::from_secs(11)).await;
    while db.query_one(is_due, &[]).await?.get(0) {
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}

fn heading(first: &str, works: &[(Work, usize)]) {
    let titles: String =
        works.iter().map(|(work, callers)| format!(" {work}, from {callers} |")).collect();
    println!("\n| {first} |{titles}\n|{}", "---|".repeat(works.len() + 1));
}

async fn row(label: &str, urls: &[String], works: &[(Work, usize)], setup: &Setup) -> Result<()> {
    let databases =
        futures::future::try_join_all(urls.iter().map(|url| thalweg::open(url))).await?;
    let mut line = format!("| {label} |");
    for &(work, callers) in works {
        line += &format!(" {} |", short(work.rate(&databases, callers, setup).await?));
    }
    println!("{line}");
    Ok(())
}
