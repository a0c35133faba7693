//! Calling URLs.

mod client;
mod download;
mod endpoint;
mod next_page;
mod page;

pub(crate) use self::client::{client, failed, refusal};
pub use self::{download::Download, endpoint::Endpoint, next_page::NextPage};
