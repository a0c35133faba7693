//! Connects to PostgreSQL by a URL, with its parameters, its hosts and its TLS as libpq means them.
//!
//! It is shared by `thalweg-postgres` and `thalweg-connectors`. Programs use those.

mod algorithms;
mod connector;
mod parameters;
mod passwords;
mod server;
mod tls;
mod url;
mod verifier;

#[doc(hidden)]
pub use self::{
    connector::Connector,
    server::{ConnectError, Wire},
    url::Address,
};
