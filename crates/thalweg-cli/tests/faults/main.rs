//! That nothing is lost, whatever fails.
//!
//! A [workload] records each operation in a [history] as stored, refused or unknown, and one [checker]
//! holds the store to that history. Each other module is a kind of fault to run them under.
//!
//! `THALWEG_SEED` repeats or varies the random choices, and `THALWEG_ROUNDS` makes a run longer.
#![cfg(test)]
#![cfg(target_os = "linux")]

mod checker;
mod child;
mod history;
mod layers;
mod workload;

mod calls;
mod cluster;
mod damage;
mod each_call;
mod kills;
mod limits;
mod machine;
mod power;

use std::{
    ops::Range,
    path::PathBuf,
    process::{Command, Stdio},
};

use tempfile::TempDir;

use crate::{
    checker::{Tally, check},
    history::Journal,
    layers::Layers,
};

/// One seed for each round.
fn seeds() -> Range<u64> {
    let number = |name| std::env::var(name).map_or(1, |text| text.parse().unwrap());
    number("THALWEG_SEED")..number("THALWEG_SEED") + number("THALWEG_ROUNDS")
}

/// A folder with a store, a replica and a journal.
struct Site {
    folder: TempDir,
    /// Unless the store keeps its own feeds.
    feed_url: Option<String>,
}

impl Site {
    fn new() -> Self {
        Self::at(TempDir::new().unwrap())
    }

    fn at(folder: TempDir) -> Self {
        Self { folder, feed_url: None }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn store(&self) -> String {
        self.path("store.db").display().to_string()
    }

    fn journal(&self) -> Journal {
        Journal::at(self.path("journal"))
    }

    /// Holds the store at `url` to the journal.
    async fn verdict(&self, url: &str) -> Result<Tally, String> {
        let layers = Layers::hurried(url, self.feed_url.as_deref()).await?;
        check(&self.journal().entries(), &layers, &self.path("replica.db")).await
    }

    /// The binary, with `words` parted by spaces.
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_thalweg"));
        command.args(words.split(' ')).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("THALWEG_DB", self.store());
        command.env_remove("THALWEG_TOKEN").env_remove("THALWEG_FEED_URL");
        command.envs(self.feed_url.iter().map(|url| ("THALWEG_FEED_URL", url)));
        command
    }
}

#[track_caller]
fn expect_sound(seed: u64, verdict: Result<Tally, String>) -> Tally {
    verdict.unwrap_or_else(|fault| panic!("{fault}\nrepeat it with THALWEG_SEED={seed}"))
}

/// `command`, run by another program that takes it as its last arguments.
fn under(mut outer: Command, command: &Command) -> Command {
    outer.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    outer
}

/// `strace` on every thread.
fn strace(site: &Site, calls: &str) -> Command {
    let mut strace = Command::new(thalweg_test_servers::require("strace"));
    strace.args(["-f", "-qq", "--seccomp-bpf", "-e", &format!("trace={calls}"), "-o"]);
    strace.arg(site.path("trace")).stdout(Stdio::null());
    strace
}
