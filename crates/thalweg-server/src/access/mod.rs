//! Who is asking, and what they may do.

mod caller;
pub(crate) mod origin;
mod replica;
mod token_cache;
mod tokens;

pub use self::tokens::StoreTokens;
pub(crate) use self::{caller::Caller, replica::ReplicaAccess, token_cache::TokenCache};
