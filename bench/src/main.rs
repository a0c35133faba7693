//! Thalweg against its peers, in one run. `cargo xtask bench` builds and runs this, and
//! docs/performance.md has the method.

mod data;
mod embedded;
mod extras;
mod frames;
mod ingest;
mod logs;
mod payload;
mod race;
mod replica;
mod scale;
mod steal;
mod systems;
mod tap;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Parser;

use crate::{
    logs::Append,
    race::{Outcome, Setup},
};

/// Each workload, how many items it has, and the ratio that it aims at.
const WORKLOADS: [(&str, usize, f64); 18] = [
    ("ingest-first", 1_000_000, 4.0),
    ("ingest-revised", 1_000_000, 2.0),
    ("ingest-same", 1_000_000, 3.0),
    ("frame-load", 1_000_000, 0.5),
    ("frame-read", 1_000_000, 1.0),
    ("frame-read-as-of", 1_000_000, 0.7),
    ("append-1", 3_000, 0.75),
    ("append-100", 200_000, 0.75),
    ("append-1000", 500_000, 1.0),
    ("append-64-publishers", 16_000, 4.0),
    ("append-64-streams", 16_000, 3.0),
    ("replay", 1_000_000, 5.0),
    ("feed-100", 100_000, 4.0),
    ("feed-backlog", 50_000, 0.9),
    ("bootstrap", 1_000_000, 0.9),
    ("tap-off", 1_000_000, 0.98),
    ("tap-on", 1_000_000, 0.9),
    ("postgres-64-publishers", 32_000, 4.0),
];

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// Only the workloads whose names begin so, and `extras`, `idle` or `unrelated` for the later tables.
    /// `scale` is run only if named, and `scale-size` needs 40 GB of disk
    only: Vec<String>,
    /// Print one JSON object for each workload, and nothing else
    #[arg(long)]
    json: bool,
    /// One run at a 250th of the size, which only shows that it works
    #[arg(long)]
    small: bool,
    /// Leave the peers out, as when profiling
    #[arg(long)]
    alone: bool,
    /// Multiply each size by this
    #[arg(long, default_value_t = 1)]
    times: usize,
    /// How many runs to take the median of
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// Be the other process of the measure of latency
    #[arg(long, hide = true)]
    follow: Option<PathBuf>,
    /// Be one of the servers of `scale`
    #[arg(long, hide = true)]
    serve: Option<String>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(store) = &arguments.follow {
        return extras::be_follower(store).await;
    }
    if let Some(url) = &arguments.serve {
        return scale::be_server(url).await;
    }
    let is_chosen = |name: &str| {
        arguments.only.is_empty() || arguments.only.iter().any(|only| name.starts_with(only))
    };
    let chosen: Vec<_> = WORKLOADS.into_iter().filter(|(name, ..)| is_chosen(name)).collect();
    let [has_extras, has_idle, has_unrelated] =
        ["extras", "idle", "unrelated"].map(|table| is_chosen(table) && !arguments.json);
    let may_scale = !arguments.json && (arguments.small || !arguments.only.is_empty());
    let scales =
        Vec::from_iter(scale::TABLES.into_iter().filter(|table| may_scale && is_chosen(table)));
    if chosen.is_empty() && scales.is_empty() && !has_extras && !has_idle && !has_unrelated {
        bail!("no workload begins so; they are {}", WORKLOADS.map(|(name, ..)| name).join(", "));
    }

    let runs = if arguments.small { 1 } else { arguments.runs.max(1) };
    let setup =
        Setup { runs, has_peers: !arguments.alone, shrink: if arguments.small { 250 } else { 1 } };
    if !arguments.json && !chosen.is_empty() {
        Outcome::print_heading();
    }
    for (name, size, target) in chosen {
        let began = steal::Ticks::now();
        let outcome = run(name, size * arguments.times / setup.shrink, &setup).await?;
        steal::warn_if_disturbed(name, began);
        if arguments.json {
            println!("{}", outcome.json(name, target))
        } else {
            outcome.print(name, target)
        }
    }
    if has_extras {
        extras::report(&setup).await?;
    }
    if has_idle {
        extras::idle::report(&setup).await?;
    }
    if has_unrelated {
        extras::unrelated::report(&setup).await?;
    }
    for table in scales {
        scale::report(table, &setup).await?;
    }
    Ok(())
}

async fn run(name: &str, size: usize, setup: &Setup) -> Result<Outcome> {
    let appending = |publishers, batch| Append { events: size, publishers, batch, streams: 1 };
    match name {
        "append-1" => appending(1, 1).against_peers(setup).await,
        "append-64-publishers" => appending(64, 1).against_peers(setup).await,
        "append-64-streams" => {
            Append { streams: 64, ..appending(64, 1) }.against_peers(setup).await
        }
        "append-100" => appending(1, 100).against_peers(setup).await,
        "append-1000" => appending(1, 1000).against_peers(setup).await,
        "postgres-64-publishers" => appending(64, 1).on_postgres(setup).await,
        "replay" => logs::replay(size, setup).await,
        "feed-100" => logs::feed(size, setup).await,
        "feed-backlog" => logs::backlog(size, setup).await,
        "ingest-first" => ingest::race(ingest::Before::Nothing, size, setup).await,
        "ingest-revised" => ingest::race(ingest::Before::Earlier, size, setup).await,
        "ingest-same" => ingest::race(ingest::Before::Same, size, setup).await,
        "frame-load" | "frame-read" | "frame-read-as-of" => frames::race(name, size, setup).await,
        "bootstrap" => replica::bootstrap(size, setup).await,
        "tap-off" => tap::off(size, setup).await,
        _ => tap::on(size, setup).await,
    }
}
