//! The log in SQL: one row for each event.

mod append;
mod consumers;
pub(crate) mod keys;
mod marks;
pub(crate) mod outbox;
mod read;
mod streams;
mod tail;
mod trim;
mod writer;

pub(crate) use self::{
    append::append,
    consumers::{consumer_in, consumer_records, consumers, plan_consumer, update_consumer},
    read::{event_in, read},
    streams::{streams, tag_at},
    tail::Tail,
    trim::trim,
    writer::Writer,
};
