//! The commands on routes from the log into feeds.

mod cron;
mod held;
mod route;
mod rule;

pub(crate) use self::{cron::Cron, held::Held, route::Route, rule::Rule};
