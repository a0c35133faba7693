//! Opens the SQLite file of a store or a replica, and brings it to the current format.
//!
//! It is shared by `thalweg-sqlite` and `thalweg-replica`. Programs use those.
//!
//! # Guarantees
//!
//! - A file that is refused is left as it was.
//! - Migrations and views are applied in one transaction, so a kill leaves the old format or the new.
//! - A file that lacks nothing is opened without the write lock.

mod connection;
mod error;
mod open;
mod schema;

#[doc(hidden)]
pub use connection::{Options, Progress, connect, retry_while_busy, use_wal};
#[doc(hidden)]
pub use error::{Error, damaged, storage_error};
#[doc(hidden)]
pub use open::{beside, open};
#[doc(hidden)]
pub use schema::{Migration, Schema};
