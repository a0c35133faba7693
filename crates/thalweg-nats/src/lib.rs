//! A [`Queue`](thalweg_feed::Queue) on NATS JetStream 2.9 and later, with the key `nats`.
//!
//! ```no_run
//! use thalweg_feed::{Queue, Unit};
//! use thalweg_nats::NatsQueue;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let url = "nats://a.example.org,b.example.org,c.example.org";
//!     let queue = NatsQueue::connect(url).await?;
//!     queue.push("thumbnails", vec![Unit::new("weir.jpg", b"640".to_vec()).into()]).await?;
//!     assert_eq!(queue.depth("thumbnails").await?.ready, 1);
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! Each confirmed unit is delivered at least once, and one that keeps failing is buried. Of the other
//! rules it keeps only [`Guarantees::least`](thalweg_feed::Guarantees::least):
//!
//! - The server does not fence acknowledgements. A ticket is good only through the handle that gave
//!   it, until a deadline kept there. A late verdict that slips past can remove a unit that another
//!   worker holds.
//! - The cap counts deliveries, so handing back costs an attempt, as does lapsing beside a unit that
//!   killed its worker.
//! - A push that fails may have stored some of its units.
//! - The server syncs to disk every two minutes, unless it sets `sync_interval: always` (from 2.10). A client
//!   cannot see that, so the queue calls itself durable only if the URL says `sync=always`.
//!
//! A feed is two streams, one for its units and one for its dead letters. It needs a tokio runtime.

mod claim;
mod dead;
mod feed;
mod message;
mod pull;
mod queue;
mod settle;
mod strays;
mod streams;
mod url;

pub use queue::{ConnectError, NatsQueue};
