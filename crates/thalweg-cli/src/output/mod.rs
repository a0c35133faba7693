//! What the commands print, and how. All of it goes through [`stdout`] or [`tell`], which escape control
//! characters.

mod escape;
mod listing;
mod progress;
pub(crate) mod report;

use std::{
    fmt::Display,
    io::{self, Write},
};

use self::escape::Escaped;
pub(crate) use self::{
    listing::{Format, FormatArgs, Listing, open as open_for_text},
    progress::Progress,
};
pub(crate) use thalweg::{export::Field, wire::printable};

use crate::Exit;

/// Standard output, for a command's results.
pub(crate) fn stdout() -> impl Write + 'static {
    Escaped::new(io::stdout().lock())
}

/// `println!`, but a closed pipe is an error and not a panic.
macro_rules! say {
    ($($words:tt)*) => {
        std::io::Write::write_fmt(&mut $crate::output::stdout(), format_args!("{}\n", format_args!($($words)*)))
    };
}
pub(crate) use say;

pub(crate) fn say_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(say!("{}", serde_json::to_string(value)?)?)
}

/// Writes a line to standard error, where it does not mix with a command's results.
pub(crate) fn tell(news: impl Display) {
    // In one write, so that it is not cut by what a worker's commands print.
    let line = printable(&news.to_string()) + "\n";
    _ = io::stderr().write_all(line.as_bytes());
}

pub(crate) fn warn(warning: impl Display) {
    tell(format_args!("warning: {warning}"));
}

/// Sends what the layers log to standard error: their warnings, and with `all` their news too.
pub(crate) fn show_logs(all: bool) {
    use tracing_subscriber::{filter::Targets, prelude::*};
    let level = if all { tracing::Level::INFO } else { tracing::Level::WARN };
    // Under `work`, a command has said itself why it failed.
    let failures = all.then_some(level);
    tracing_subscriber::fmt()
        .with_writer(|| LogLine)
        .with_target(false)
        .with_max_level(level)
        .log_internal_errors(false)
        .finish()
        .with(
            Targets::new()
                .with_target("thalweg", level)
                .with_target("thalweg_feed::failures", failures),
        )
        .init();
}

/// Standard error for the logger, which writes each record whole in one call.
struct LogLine;

impl Write for LogLine {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        tell(String::from_utf8_lossy(record).trim_end_matches('\n'));
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Ends the program with clap's help, or with its account of a mistake, which quotes the arguments.
pub(crate) fn exit_with(error: &clap::Error) -> ! {
    if !error.use_stderr() {
        error.exit();
    }
    _ = write!(Escaped::new(io::stderr()), "{}", error.render());
    std::process::exit(error.exit_code())
}

pub(crate) fn fail(error: &anyhow::Error) -> Exit {
    tell(format_args!("error: {error:#}"));
    Exit::Failed
}

pub(crate) fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(thalweg::export::Error::Write(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// A count with its noun, as in "1 event" and "12,000 events".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
