//! Calling URLs.

mod client;
mod download;
mod endpoint;
mod next_page;
mod page;
mod signs;

pub(crate) use self::client::{client, failed, refusal};
pub use self::{download::Download, endpoint::Endpoint, next_page::NextPage};
