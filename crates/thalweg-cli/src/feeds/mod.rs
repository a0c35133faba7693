//! The commands on feeds of work.

mod child;
mod feed;
mod process_group;
mod relay;
mod work;

pub(crate) use self::{feed::Feed, work::Work};
