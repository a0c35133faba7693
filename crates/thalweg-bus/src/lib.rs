//! Live delivery of a log's events to subscribers in this process.
//!
//! ```
//! use thalweg_bus::{Bus, Inbox};
//! use thalweg_store::MemoryStore;
//! use thalweg_tap::Filter;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let bus = Bus::start(MemoryStore::new(), "shop", tokio::spawn).await?;
//!     let mut tap = bus.hook().tap(Filter::default(), 1024)?;
//!
//!     let packing = bus.connect().with_station("packing")?;
//!     let mut orders = packing.subscribe("orders/*".parse()?, Inbox::default()).await?;
//!     bus.connect().publish("orders/new", "rope").await?;
//!
//!     assert_eq!(orders.next().await?.payload_as::<String>()?, "rope");
//!     assert_eq!(tap.next().await.messages[0].to_stations, Some(vec!["packing".into()]));
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - A subscriber gets every matching event once, in the order of offsets, whoever published it.
//! - A slow subscriber never slows a publisher. Its [`Inbox`] refuses, and it reads from the log
//!   until it has caught up.
//! - A tap shows what the rules of each stored [`Route`](thalweg_routes::Route) make of an event. The bus runs no route.

mod bus;
mod connection;
mod fan_out;
mod origins;
mod subscriber;

pub use bus::Bus;
pub use connection::{Connection, Message};
pub use subscriber::{Inbox, Subscriber};
