//! What the commands print, and how.

mod listing;
mod progress;
pub(crate) mod report;

use std::{
    fmt::Display,
    io::{self, Write},
};

pub(crate) use self::{
    listing::{Field, Format, FormatArgs, Listing},
    progress::Progress,
};
use crate::Exit;

/// `println!`, but a closed pipe is an error and not a panic.
macro_rules! say {
    ($($words:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($words)*)))
    };
}
pub(crate) use say;

pub(crate) fn say_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(say!("{}", serde_json::to_string(value)?)?)
}

/// Writes a line to standard error, where it does not mix with a command's results.
pub(crate) fn tell(news: impl Display) {
    _ = writeln!(io::stderr(), "{}", printable(&news.to_string()));
}

pub(crate) fn warn(warning: impl Display) {
    tell(format_args!("warning: {warning}"));
}

/// Sends what the layers log to standard error: their warnings, and with `all` their news too.
pub(crate) fn show_logs(all: bool) {
    use tracing_subscriber::{filter::Targets, prelude::*};
    let level = if all { tracing::Level::INFO } else { tracing::Level::WARN };
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .with_max_level(level)
        .log_internal_errors(false)
        .finish()
        .with(Targets::new().with_target("thalweg", level))
        .init();
}

pub(crate) fn fail(error: &anyhow::Error) -> Exit {
    tell(format_args!("error: {error:#}"));
    Exit::Failed
}

/// `text` without the control characters by which a file's name could command a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{FFFD}")
}

pub(crate) fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// A count with its noun, as in "1 event" and "12,000 events".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
