//! The `thalweg` command: arguments in, text out. It is a library so that the Python package can ship it.

mod copying;
mod events;
mod feeds;
mod files;
mod flags;
mod global;
mod help;
mod input_lines;
mod opening;
mod outage;
mod output;
mod readings;
mod record;
mod replicas;
mod routes;
mod serving;
mod signals;

use std::{ffi::OsString, io, path::PathBuf, time::Duration};

use crate::global::Global;
pub use crate::global::{default_store, default_zone};
use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Keeps a store right when its sources revise their past.
#[derive(Parser)]
#[command(name = "thalweg", version, max_term_width = 100)]
#[command(after_help = "`thalweg help COMMAND` gives a command's options and examples.\n\n\
                  Exit codes: 0 done, 1 error, 2 usage, 3 a pass or a write was refused, or a source needs a person.")]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make the store agree with files, one pass each
    Ingest(files::Ingest),
    /// Fetch and ingest the sources of a configuration once, without a server
    Poll(serving::Poll),
    /// Show how a file would be read, and why
    Inspect(files::Inspect),
    /// Show what a file would change, or what differs between two states of a source
    Diff(files::Diff),
    /// Write out readings, as they are or as they were
    Export(readings::Export),
    /// Show each value that the readings of a series have had
    History(readings::History),
    /// List passes, refused ones too
    Passes(readings::Passes),
    /// Show how each source is doing, and exit with 3 if any needs a person
    Status(readings::Status),
    /// Show what a refused pass would change, or let it through
    Approve(record::Approve),
    /// Discard a refused pass
    Reject(record::Reject),
    /// Fix readings, so that the fix outlasts every later download
    Correct(record::Correct),
    /// List corrections, and settle those that the source contests
    #[command(subcommand)]
    Correction(record::Corrections),
    /// Take back one pass, and leave later ones' work
    Undo(record::Undo),
    /// Bring a source back to an earlier state, as a new pass
    Revert(record::Revert),
    /// Give a pass a name, which works wherever its number does
    Name(record::Name),
    /// Drop old history, but for named passes, and give the space back
    Prune(record::Prune),
    /// Keep sums, means and formulas of other series right
    #[command(subcommand)]
    Derive(record::Derive),
    /// List, describe, rename or join series
    #[command(subcommand)]
    Series(record::Series),
    /// Set a source's guards, or rename or delete it
    #[command(subcommand)]
    Source(record::Source),
    /// Add events to a stream
    Publish(events::Publish),
    /// Print events, one a line
    Read(events::Read),
    /// List streams with their counts and bounds
    Streams(events::Streams),
    /// List, move, pin or remove named consumers
    #[command(subcommand)]
    Consumer(events::Consumer),
    /// Remove old events
    Trim(events::Trim),
    /// Push work, count it, and look after dead letters
    #[command(subcommand)]
    Feed(feeds::Feed),
    /// Run a command for each unit of a feed, and run the routes into that feed
    Work(feeds::Work),
    /// Turn events into work
    #[command(subcommand)]
    Route(routes::Route),
    /// Push a unit to a feed on a schedule
    #[command(subcommand)]
    Cron(routes::Cron),
    /// Hold or divert some of what a route copies
    #[command(subcommand)]
    Rule(routes::Rule),
    /// List, release or drop the units that rules hold
    #[command(subcommand)]
    Held(routes::Held),
    /// Bring a replica up to date with the store
    Pull(replicas::Pull),
    /// Send the corrections and other writes that were made on a replica, and then pull
    Sync(replicas::Pull),
    /// List a replica's pending writes and its conflicts
    Writes(replicas::Writes),
    /// Keep or drop the writes of a replica that the store has rejected
    Settle(replicas::Settle),
    /// Show how far a replica's subscriptions have caught up
    Catchup(replicas::Catchup),
    /// Remove a subscription from a replica, and the rows that no other needs
    Forget(replicas::Forget),
    /// Serve the store over HTTP, with a web console
    Serve(serving::Serve),
    /// Make, change and revoke the tokens that a server asks for
    #[command(subcommand)]
    Token(serving::Token),
    /// Watch what becomes of each message on a server, without payloads
    Tap(serving::Tap),
    /// Copy a whole store between SQLite and PostgreSQL, and verify the copy
    Copy(copying::Copy),
    /// Take a consistent copy of an SQLite store, even while it is in use
    Backup(copying::Backup),
    /// Read the whole store or replica and verify it, even while it is in use
    Check(copying::Check),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a manual page for each command
    Manpages {
        /// Where to put them. It is created if need be
        folder: PathBuf,
    },
}

fn command_line() -> clap::Command {
    help::complete(Cli::command())
}

/// How a command ended, the worst last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    Refused,
    Failed,
}

/// Runs the command as the whole of this process's work, and returns its exit code. The first of `arguments` is
/// its name.
pub fn run_command(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let matches = command_line().try_get_matches_from(arguments);
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    let Cli { global, command } = parsed.unwrap_or_else(|error| output::exit_with(&error));
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let is_server = matches!(command, Command::Serve(_));
    if !is_server {
        runtime.worker_threads(2);
    }
    output::show_logs(is_server && !global.quiet);
    let runtime = runtime.enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(command, global));
        // Long enough to kill commands and close the store, but not to wait out another's lock.
        runtime.shutdown_timeout(Duration::from_millis(500));
        outcome
    });
    let exit = match outcome {
        Ok(exit) => exit,
        // Whoever was reading, such as `head`, has seen enough.
        Err(error) if output::is_broken_pipe(&error) => Exit::Done,
        Err(error) => output::fail(&error),
    };
    // Inside another program, nothing else would do this.
    _ = io::Write::flush(&mut io::stdout());
    match exit {
        Exit::Done => 0,
        Exit::Failed => 1,
        Exit::Refused => 3,
    }
}

async fn run(command: Command, mut global: Global) -> Result<Exit> {
    global.forget_blanks();
    let uses_feeds = matches!(
        command,
        Command::Feed(_)
            | Command::Work(_)
            | Command::Held(_)
            | Command::Serve(_)
            | Command::Poll(_)
    );
    let is_about_itself = matches!(command, Command::Completions { .. } | Command::Manpages { .. });
    if !is_about_itself
        && !matches!(
            command,
            Command::Catchup(_)
                | Command::Forget(_)
                | Command::Writes(_)
                | Command::Settle(_)
                | Command::Copy(_)
        )
    {
        global.check_not_withheld(uses_feeds)?;
    }
    if !is_about_itself && !matches!(command, Command::Serve(_) | Command::Poll(_)) {
        global.fill_from_usual_config()?;
    }
    // The others go on while the feeds' server is away.
    if !uses_feeds {
        global.feed_url = None;
    }
    let global = &global;
    match command {
        Command::Ingest(ingest) => return ingest.run(global).await,
        Command::Poll(poll) => return poll.run(global).await,
        Command::Status(status) => return status.run(global).await,
        Command::Revert(revert) => return revert.run(global).await,
        Command::Approve(approve) => return approve.run(global).await,
        Command::Reject(reject) => return reject.run(global).await,
        Command::Correct(correct) => return correct.run(global).await,
        Command::Correction(corrections) => return corrections.run(global).await,
        Command::Undo(undo) => return undo.run(global).await,
        Command::Name(name) => return name.run(global).await,
        Command::Prune(prune) => return prune.run(global).await,
        Command::Derive(derive) => return derive.run(global).await,
        Command::Series(series) => return series.run(global).await,
        Command::Source(source) => return source.run(global).await,
        Command::Pull(pull) => return pull.run(global, false).await,
        Command::Sync(sync) => return sync.run(global, true).await,
        Command::Inspect(inspect) => inspect.run(global).await?,
        Command::Diff(diff) => diff.run(global).await?,
        Command::Export(export) => export.run(global).await?,
        Command::History(history) => history.run(global).await?,
        Command::Passes(passes) => passes.run(global).await?,
        Command::Publish(publish) => publish.run(global).await?,
        Command::Read(read) => read.run(global).await?,
        Command::Streams(streams) => streams.run(global).await?,
        Command::Consumer(consumer) => consumer.run(global).await?,
        Command::Trim(trim) => trim.run(global).await?,
        Command::Feed(feed) => feed.run(global).await?,
        Command::Work(work) => work.run(global).await?,
        Command::Route(route) => route.run(global).await?,
        Command::Cron(cron) => cron.run(global).await?,
        Command::Rule(rule) => rule.run(global).await?,
        Command::Held(held) => held.run(global).await?,
        Command::Writes(writes) => writes.run()?,
        Command::Settle(settle) => settle.run(global)?,
        Command::Catchup(catchup) => catchup.run()?,
        Command::Forget(forget) => forget.run()?,
        Command::Serve(serve) => serve.run(global).await?,
        Command::Token(token) => token.run(global).await?,
        Command::Tap(tap) => tap.run(global).await?,
        Command::Copy(copy) => copy.run(global).await?,
        Command::Backup(backup) => backup.run(global).await?,
        Command::Check(check) => check.run(global).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "thalweg", &mut script);
            io::Write::write_all(&mut io::stdout(), &script)?;
        }
        Command::Manpages { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command_line(), &folder))
            .with_context(|| folder.display().to_string())?,
    }
    Ok(Exit::Done)
}

/// Ends the program as for any other mistake in its arguments.
fn usage_error(message: &str) -> ! {
    let kind = clap::error::ErrorKind::MissingRequiredArgument;
    output::exit_with(&Cli::command().error(kind, message))
}
