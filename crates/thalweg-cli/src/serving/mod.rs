//! The commands on a server.

mod poll;
mod serve;
mod setup;
mod tap;
mod token;

pub(crate) use self::{poll::Poll, serve::Serve, tap::Tap, token::Token};
