//! A Thalweg server, behind the same traits as a store in this process.
//!
//! ```
//! use thalweg_client::Client;
//! use thalweg_log::LogExt;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let (store, queue) = (thalweg_store::MemoryStore::new(), thalweg_feed::MemoryQueue::new());
//!     let server = thalweg_server::Server::start(store, queue, Default::default()).await?;
//!     let listener = server.bind("127.0.0.1:0").await?;
//!     let url = format!("http://{}", listener.address());
//!     tokio::spawn(listener.serve(std::future::pending()));
//!     let server = Client::new(&url)?; // Add `.token(secret)?` once the store has tokens.
//!     assert_eq!(server.publish("gauges/weir", &1.25).await?, 1);
//!     Ok(())
//! }
//! ```
//!
//! A [`Client`] is a [`Log`](thalweg_log::Log), a [`Queue`](thalweg_feed::Queue) with the key `http`,
//! an ingest [`Target`](thalweg_ingest::Target), a sync [`Transport`](thalweg_sync::Transport),
//! [`Routes`](thalweg_routes::Routes) and [`Tokens`]. It needs a tokio runtime.
//!
//! # Guarantees
//!
//! - A call is sent again only if the server cannot have begun it, or if doing it twice is harmless.
//!   Every append and pass carries an idempotency key, so it is stored once however often it is sent.
//! - A write whose answer was lost for good says so, and is never reported as refused.
//! - A follower resumes where it was after a lost connection.
//! - The token appears in no error, and follows no redirect.

mod call;
mod client;
mod events;
mod log;
mod queue;
mod setup;
mod sync;
mod target;

pub use client::Client;
pub use thalweg_api::{Action, Code, Grant, NewToken, Problem, Token, Tokens};
