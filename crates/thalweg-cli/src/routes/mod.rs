//! The commands on routes from the log into feeds.

mod held;
mod route;
mod rule;

pub(crate) use self::{held::Held, route::Route, rule::Rule};
