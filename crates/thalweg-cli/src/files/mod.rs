//! The commands that read files.

mod diff;
mod ingest;
mod input;
mod inspect;
mod options;

pub(crate) use self::{diff::Diff, ingest::Ingest, inspect::Inspect, options::GuardArgs};
