//! The commands on a server.

mod serve;
mod tap;
mod token;

pub(crate) use self::{serve::Serve, tap::Tap, token::Token};
