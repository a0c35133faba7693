//! The commands on the log.

mod consumer;
mod publish;
mod read;
mod streams;
mod trim;

pub(crate) use self::{
    consumer::Consumer,
    publish::Publish,
    read::{Read, explain_trimmed_beginning},
    streams::Streams,
    trim::Trim,
};
