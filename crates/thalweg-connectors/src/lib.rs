//! What Thalweg reaches outside itself.
//!
//! | Type | As a source | As a handler of units |
//! |---|---|---|
//! | [`Download`] | A URL, with all its pages | |
//! | [`Query`] | The rows of SQLite or PostgreSQL, with the feature of that name | |
//! | [`Program`] | What it prints | It is run for each |
//! | [`Webhook`] | | Each is posted to a URL, signed |
//!
//! Each source is a [`Fetch`](thalweg_sources::Fetch), for the scheduler of `thalweg-sources`:
//!
//! ```no_run
//! use std::{path::Path, sync::Arc};
//!
//! use thalweg_connectors::{Download, Endpoint};
//! use thalweg_sources::{PollOptions, Polled, Scheduler};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let store = thalweg_store::MemoryStore::new();
//!     let url = "https://example.org/weir.csv?start={from}&end={to}&key=${AGENCY_KEY}";
//!     let download = Download::new(Endpoint::new(url, Path::new("."))?);
//!     let weir = Polled::new("weir", Arc::new(download), PollOptions::default())?;
//!
//!     let passes_at_once = Arc::new(tokio::sync::Semaphore::new(2));
//!     let stop = tokio_util::sync::CancellationToken::new();
//!     Scheduler::new(store, passes_at_once).run(vec![Box::new(weir)], stop).await;
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - An error page, a login page, a reply that is cut short and a program that fails are never a pass.
//! - A secret is read when it is used. It is in no label or error, and goes to no other host than its own.
//! - A query cannot write.

mod http;
mod program;
mod query;
mod secrets;
mod template;
mod webhook;

pub use http::{Download, Endpoint, NextPage};
pub use program::{Program, Withheld};
pub use query::Query;
pub use webhook::Webhook;

/// Why a setting cannot be used. It quotes no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

impl From<Error> for thalweg_sources::FetchError {
    fn from(error: Error) -> Self {
        Self::permanent(error)
    }
}

/// An error with all its causes.
fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
