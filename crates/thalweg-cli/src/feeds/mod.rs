//! The commands on feeds of work.

mod feed;
mod push;
mod units;
mod work;

pub(crate) use self::{feed::Feed, work::Work};
