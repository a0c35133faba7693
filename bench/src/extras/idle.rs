//! What a server costs while its sources wait for their next poll.

use std::{fs, time::Duration};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use thalweg::{
    log::Pattern,
    server::{Config, Server},
};
use thalweg_test_servers::Web;
use tokio::time::sleep;

use super::{store_in, unrelated::cpu_of};
use crate::race::Setup;

const FILE: &str = "time,level\n2026-01-01T00:00Z,1\n";

pub(crate) async fn report(setup: &Setup) -> Result<()> {
    let web = Web::start(|_| Web::reply("200 OK", FILE)).await;
    let sources = 1000 / setup.shrink;
    let table =
        |n| format!("[[source]]\nname = 's{n}'\nurl = '{}/{n}'\nexpect_every = '1h'\n", web.url());
    let urls =
        share_of_a_core(setup, sources, &(0..sources).map(table).collect::<String>()).await?;
    let folders = "[[source]]\npath = '{source}/*.csv'\nsettle = '0s'\nexpect_every = '1h'\n";
    let folders = share_of_a_core(setup, sources, folders).await?;
    println!("\n| {sources} idle sources | CPU of the server |\n|---|---|");
    println!("| URLs | {urls:.2}% of a core |");
    println!("| Folders, each with a file | {folders:.2}% of a core |");
    Ok(())
}

/// In percent, over two minutes from when each source has had its first pass.
async fn share_of_a_core(setup: &Setup, sources: usize, config: &str) -> Result<f64> {
    let folder = TempDir::new()?;
    for station in (0..sources).map(|n| folder.path().join(format!("s{n}"))) {
        fs::create_dir(&station)?;
        fs::write(station.join("log.csv"), FILE)?;
    }
    let path = folder.path().join("thalweg.toml");
    fs::write(&path, config)?;
    let database = thalweg::open(&store_in(&folder).display().to_string()).await?;
    let store = database.store().expect("it is a file");
    let _server = Server::start(store, database.queue(), Config::read(&path)?).await?;

    let all = Pattern::all();
    while database.target().sources(&all).await?.len() < sources {
        let health = database.health(&all).await?;
        ensure!(health.iter().all(|source| source.troubles.is_empty()), "a source has failed");
        sleep(Duration::from_millis(200)).await;
    }
    let rest = Duration::from_mins(2) / setup.shrink as u32;
    sleep(rest / 60).await;
    Ok(100.0 * cpu_of(sleep(rest)).await?.0.div_duration_f64(rest))
}
