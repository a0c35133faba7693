//! A copy, in one SQLite file, of the part of a store that a device may see. It works offline, and
//! can tell "there are no rows" from "not caught up yet".
//!
//! ```
//! use thalweg_replica::Replica;
//! use thalweg_store::{Commit, MemoryStore, Store};
//! use thalweg_sync::{Server, Table};
//! use thalweg_wire::SubscriptionCatchup;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let folder = tempfile::tempdir()?;
//!     let path = folder.path().join("laptop.db");
//!     let (store, mut commit) = (MemoryStore::new(), Commit::new());
//!     Table::<f64>::new("dams").put(&mut commit, "north/aare", "weir", &4.5)?;
//!     store.commit(commit).await?;
//!     let replica = Replica::open(&path)?;
//!     replica.subscribe("north", "dams", vec!["north/*".parse()?])?;
//!     replica.puller(Server::open_to_all(store).for_caller("laptop")).sync(|_| {}).await?;
//!
//!     // The count and the state come from one moment, whatever is being pulled meanwhile.
//!     let snapshot = replica.snapshot()?;
//!     let sql = "SELECT count(*) FROM thalweg_rows WHERE table_name = 'dams'";
//!     assert_eq!(snapshot.connection().query_one(sql, [], |row| row.get(0)), Ok(1));
//!     assert!(matches!(snapshot.catchup("north")?, SubscriptionCatchup::Known { bootstrap_complete: true, .. }));
//!     Ok(())
//! }
//! ```
//!
//! Rows are in the view `thalweg_rows(table_name, scope, key, value)`.
//!
//! A write shows there at once, and reaches the store when a puller sends it:
//!
//! ```
//! # use thalweg_replica::{Replica, Settlement};
//! # futures::executor::block_on(async {
//! # let folder = tempfile::tempdir()?;
//! # let server = thalweg_sync::Server::open_to_all(thalweg_store::MemoryStore::new());
//! # let [laptop, tablet] = ["laptop.db", "tablet.db"].map(|name| Replica::open(folder.path().join(name)).unwrap());
//! laptop.put("dams", "north/aare", "weir", &4.5)?;
//! tablet.put("dams", "north/aare", "weir", &4.6)?;
//! laptop.puller(server.for_caller("laptop")).send_writes().sync(|_| {}).await?;
//! tablet.puller(server.for_caller("tablet")).send_writes().sync(|_| {}).await?;
//!
//! // The second was based on there being no row, so it is a conflict.
//! let conflict = tablet.snapshot()?.writes()?.remove(0);
//! assert_eq!(conflict.rejection().unwrap().found["weir"].as_deref(), Some("4.5"));
//! tablet.edit(|editor| editor.settle(conflict.number, Settlement::Keep))?;
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! # Guarantees
//!
//! - Rows and their subscription's record commit together, so a kill resumes from the last page.
//! - A reader never sees part of a commit to a table, or part of a bootstrap.
//! - Subscriptions may overlap. They share rows, and forgetting one keeps what another needs.
//! - Rows are never replaced with those of another store, unless you ask for that.
//! - A write is applied once, or listed until it is settled. One that a restored store has lost is sent again.
//! - Each run of pulls compares the rows with the store's checksums, and fetches again what differs.
//! - Memory does not grow with the table: one page is held at a time.

mod check;
mod editor;
mod error;
mod loss;
mod open;
mod page;
mod partition;
mod puller;
mod records;
mod replica;
mod rows;
mod sender;
mod update;
mod writes;

pub use check::Contents;
pub use editor::{Editor, Settlement};
pub use error::Error;
pub use loss::Loss;
pub use open::Options;
pub use puller::Puller;
pub use replica::{Replica, Snapshot};
/// The version of `rusqlite` that [`Snapshot::connection`] is of.
pub use rusqlite;
pub use update::Update;
pub use writes::LocalWrite;
