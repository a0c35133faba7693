//! What Thalweg's HTTP server and its client agree on: [`Problem`]s, [`Grant`]s and [`Tokens`].
//!
//! `thalweg-server` and `thalweg-client` both re-export these, so a program seldom names this crate.
//!
//! ```
//! use thalweg_api::{Action, Grant};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let grant: Grant = "read:weir/*".parse()?;
//!     assert!(grant.allows(Action::Read) && grant.pattern().matches("weir/stage"));
//!     assert!(!grant.allows(Action::Publish));
//!     Ok(())
//! }
//! ```

#[doc(hidden)]
pub mod body;
mod errors;
mod grant;
mod problem;
mod token;

pub use grant::{Action, Grant};
pub use problem::{Code, Problem};
pub use token::{NewToken, Token, Tokens};
