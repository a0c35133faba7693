//! Connects to PostgreSQL by a URL, with its parameters and its TLS as libpq means them.
//!
//! It is shared by `thalweg-postgres` and `thalweg-connectors`. Programs use those.

mod algorithms;
mod parameters;
mod tls;
mod url;
mod verifier;

use std::fmt;

use tokio_postgres::{
    Client, Config, Connection, Error, Socket, config::SslMode, error::SqlState,
    tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;

pub use self::url::Address;

type Wire = Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// A way to connect to one database.
#[derive(Clone)]
pub struct Connector {
    first: Config,
    /// What `allow` and `prefer` try if the server's rules of access refuse the first.
    second: Option<Config>,
    tls: MakeRustlsConnect,
}

impl Connector {
    /// A new connection. Its client works while the other half is polled.
    pub async fn open(&self) -> Result<(Client, Wire), Error> {
        let first = self.first.connect(self.tls.clone()).await;
        // libpq also goes on in plain text if the handshake fails. Here that could be over a certificate
        // that libpq would have taken, so it is an error.
        let is_refused_by_rule =
            |error: &Error| error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        // A pooler that requires TLS refuses plain text with a code of its own.
        let is_plain = self.first.get_ssl_mode() == SslMode::Disable;
        let is_wrong_password = |error: &Error| error.code() == Some(&SqlState::INVALID_PASSWORD);
        match (first, &self.second) {
            (Err(error), Some(second))
                if is_refused_by_rule(&error) || is_plain && !is_wrong_password(&error) =>
            {
                // If both fail, the one that got further says more.
                let is_further =
                    |later: &Error| later.code().is_some() && !is_refused_by_rule(later);
                let choose = |later: Error| if is_further(&later) { later } else { error };
                second.connect(self.tls.clone()).await.map_err(choose)
            }
            (first, _) => first,
        }
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").finish_non_exhaustive()
    }
}
