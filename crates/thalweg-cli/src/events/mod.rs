//! The commands on the log.

mod consumer;
mod publish;
mod read;
mod streams;
mod trim;

use thalweg::log::{Log, Pattern};

pub(crate) use self::{
    consumer::Consumer,
    publish::Publish,
    read::{Read, explain_trimmed_beginning},
    streams::Streams,
    trim::Trim,
};
use crate::{Global, output};

/// A misspelt pattern would otherwise pass for a quiet stream.
async fn warn_if_unmatched(log: &dyn Log, pattern: &Pattern, global: &Global) {
    if !global.quiet
        && !pattern.is_all()
        && log.streams(pattern).await.is_ok_and(|found| found.is_empty())
    {
        output::warn(format_args!("no stream matches {pattern} yet; `thalweg streams` lists them"));
    }
}
