//! How far one PostgreSQL goes: by server processes, under an old snapshot, and by what it holds.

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

use self::work::Work;
use crate::race::{Setup, short};

pub(crate) async fn report(setup: &Setup) -> Result<()> {
    let postgres = Postgres::start();
    by_processes(&postgres, setup).await?;
    under_a_snapshot(&postgres, setup).await?;
    by_size(&postgres, setup).await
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

    let log_bytes = async || {
        anyhow::Ok(
            db[0]
                .query_one("SELECT pg_total_relation_size('thalweg.events')", &[])
                .await?
                .get::<_, i64>(0),
        )
    };
    let (before, head, began) = (log_bytes().await?, database.log().head().await?, Instant::now());
    let trimmed = database.log().trim(Trim::through(Pattern::all(), most / 20)).await?.events;
    let trim_rate = trimmed as f64 / began.elapsed().as_secs_f64();
    // A small run trims too little for a vacuum to be due.
    if setup.shrink == 1 {
        until_vacuumed(&db[0]).await?;
    }
    filling::events_up_to(&db[0], head + trimmed as i64).await?;
    println!(
        "\nThe log took {:.2} GB. {} events were trimmed at {} a second, and after as many more it took {:.2} GB.",
        before as f64 / 1e9,
        short(trimmed as f64),
        short(trim_rate),
        log_bytes().await? as f64 / 1e9,
    );
    Ok(())
}

/// By the server itself.
async fn until_vacuumed(db: &Client) -> Result<()> {
    let is_due = "SELECT n_dead_tup > n_live_tup / 50 FROM pg_stat_user_tables WHERE relid = 'thalweg.events'::regclass";
    while db.query_one(is_due, &[]).await?.get(0) {
        tokio::time::sleep(Duration::from_secs(1)).await;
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
