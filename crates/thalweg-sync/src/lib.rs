//! Keeps scoped copies of a store's tables, which always know how far they have caught up.
//!
//! A [`Server`] answers pulls and applies writes on any [`Store`](thalweg_store::Store), as far as an
//! [`Authorizer`] allows. [`Catchup`] is the other side: it decides what to ask and what an answer means, and does
//! no I/O. `thalweg-replica` runs it on an SQLite file.
//!
//! ```
//! use thalweg_store::{Commit, MemoryStore, Store};
//! use thalweg_sync::{Catchup, Server, Subscription, Table, Transport};
//! use thalweg_wire::Pattern;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let store = MemoryStore::new();
//!     let mut commit = Commit::new();
//!     Table::<f64>::new("dams").put(&mut commit, "north/aare", "weir", &4.5)?;
//!     store.commit(commit).await?;
//!
//!     // Each caller may see the scopes under its own name.
//!     let server = Server::new(store, |caller: &str, _table: &str| Pattern::prefix(&format!("{caller}/")).into_iter().collect());
//!     let transport = server.for_caller("north");
//!
//!     let mut subscriptions = vec![Subscription::new("all", "dams", vec![Pattern::all()])];
//!     let mut catchup = Catchup::default();
//!     while !catchup.is_caught_up(&subscriptions) {
//!         let request = catchup.request(&subscriptions).unwrap();
//!         let reply = transport.pull(&request).await?;
//!         catchup.apply(&mut subscriptions, &request, reply)?; // Returns what to do to the rows.
//!     }
//!     assert_eq!(subscriptions[0].effective_scopes(), ["north/*".parse()?]);
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - While a subscription says `bootstrap_complete`, its rows are exactly the server's at its
//!   cursor.
//! - A reader never sees part of a commit to a table.
//! - A [`Write`] is applied once however often it is sent, and only if its rows are at their bases.
//! - The server keeps nothing about its clients but a receipt for each write, and a list of conflicts. It trusts
//!   nothing that they send, and authorises every page and every write.

mod catchup;
mod proof;
mod protocol;
mod push;
mod scopes;
mod server;
mod subscription;
mod table;

pub use catchup::{Catchup, Effect, Notice, ReplyError, Step};
pub use proof::Verification;
pub use protocol::{
    Access, Ask, Body, Checksums, Cursor, Position, Proof, PullError, Reply, Request, Transport,
};
pub use push::{PushReply, PushRequest};
pub use server::{Applier, Authorizer, Conflict, ConflictRow, Server};
pub use subscription::Subscription;
pub use table::Table;
pub use thalweg_wire::write::{Rejection, RowWrite, Verdict, Write};
