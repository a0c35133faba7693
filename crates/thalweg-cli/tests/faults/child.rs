//! A workload in a process of its own, which can be killed or traced.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use serde::{Deserialize, Serialize};

use crate::{
    Site,
    history::{Entry, Journal},
    layers::Layers,
    workload::Workload,
};

const ORDERS: &str = "THALWEG_WORKLOAD";

/// Printed after each lap, once an append has been confirmed.
pub(crate) const SIGN_OF_WORK: &str = "it has appended";

#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub(crate) url: String,
    pub(crate) feed_url: Option<String>,
    folder: PathBuf,
    seed: u64,
    /// How often it opens the store, and how many laps it then runs.
    pub(crate) laps: (u64, usize),
    pub(crate) syncs: bool,
}

impl Orders {
    pub(crate) fn new(site: &Site, seed: u64, laps: usize) -> Self {
        Self {
            url: site.store(),
            feed_url: site.feed_url.clone(),
            folder: site.path(""),
            seed,
            laps: (1, laps),
            syncs: true,
        }
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = this_program("child::run");
        command.env(ORDERS, serde_json::json!(self).to_string()).stdout(Stdio::null());
        command
    }
}

/// This program, running one test.
pub(crate) fn this_program(test: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--include-ignored", "--nocapture"]);
    command
}

#[tokio::test]
#[ignore = "other tests run it, as a process"]
async fn run() {
    let Ok(orders) = std::env::var(ORDERS) else { return };
    let Orders { url, feed_url, folder, seed, laps, syncs } =
        serde_json::from_str(&orders).unwrap();
    for opening in 0..laps.0 {
        let (journal, replica) = (Journal::at(folder.join("journal")), folder.join("replica.db"));
        let layers = if syncs {
            let options = feed_url.iter().fold(thalweg::Options::new(), thalweg::Options::feed_url);
            match options.open(&url).await {
                Ok(database) => database.into(),
                Err(error) => return journal.add(Entry::Failed(error.to_string())),
            }
        } else {
            Layers::of_engine(thalweg::sqlite::Options::new().sync(false).open(&url).unwrap())
        };
        let mut workload = Workload::new(&layers, journal, &replica, seed ^ opening << 32);
        for _ in 0..laps.1 {
            workload.run(1).await;
            if workload.has_appended {
                println!("{SIGN_OF_WORK}");
            }
        }
    }
}
