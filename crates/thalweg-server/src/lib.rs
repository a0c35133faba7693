//! A store over HTTP: an API for any language, access control, and a web console. The server also
//! runs the store's routes, and what its [`Config`] declares: sources, webhooks, workers and retention.
//!
//! ```
//! use thalweg_feed::MemoryQueue;
//! use thalweg_server::{Config, Server};
//! use thalweg_store::MemoryStore;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let server = Server::start(MemoryStore::new(), MemoryQueue::new(), Config::default()).await?;
//!
//!     // Either mount it in an application of your own,
//!     let application = axum::Router::<()>::new().nest_service("/thalweg", server.router());
//!
//!     // or let it listen until told to stop.
//!     let listener = server.bind("127.0.0.1:0").await?;
//!     let stop = async {}; // A service would wait for a signal.
//!     listener.serve(stop).await;
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - Until a store has its first token, only callers on loopback are served. From then on every
//!   caller needs one, even if all are revoked.
//! - A token is looked up afresh for each request, and before each part of an open stream.
//! - A client that stops reading holds a bounded buffer, and slows no publisher.
//! - A token gets only a share of what the server has, and tokens together leave some for admins.
//! - A token that may send a source's passes and not read it is told nothing of its values.

mod access;
mod api;
mod app;
mod background;
mod budget;
mod config;
mod console;
mod error;
mod http;
mod listener;
mod metrics;
mod server;
mod turns;
mod unattended;

pub use access::StoreTokens;
/// The version of `axum` that [`Server::router`] is of.
pub use axum;
pub use config::Config;
pub use error::Error;
pub use listener::Listener;
pub use server::Server;
pub use thalweg_api::{Action, Code, Grant, NewToken, Problem, Token, Tokens};
pub use unattended::poll;
