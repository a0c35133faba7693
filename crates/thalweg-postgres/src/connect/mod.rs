//! Making connections.

mod tls;
mod url;

use deadpool_postgres::Connect;
use futures::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Config, Connection, Error, Socket, tls::MakeTlsConnect};
use tokio_postgres_rustls::MakeRustlsConnect;

pub(crate) use self::url::Address;

type Wire = Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

#[derive(Clone)]
pub(crate) struct Connector {
    first: Config,
    /// What `allow` and `prefer` try if the server takes the first badly.
    second: Option<Config>,
    tls: MakeRustlsConnect,
}

impl Connector {
    pub(crate) async fn open(&self) -> Result<(Client, Wire), Error> {
        let first = self.first.connect(self.tls.clone()).await;
        let may_be_about_tls =
            |error: &Error| error.code().is_none_or(|code| code.code() == "28000");
        match (first, &self.second) {
            (Err(error), Some(second)) if may_be_about_tls(&error) => {
                // If both fail, the one that got as far as the password says more.
                let choose = |later: Error| if may_be_about_tls(&later) { error } else { later };
                second.connect(self.tls.clone()).await.map_err(choose)
            }
            (first, _) => first,
        }
    }
}

impl Connect for Connector {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        Box::pin(async {
            let (client, wire) = self.open().await?;
            Ok((client, tokio::spawn(async { _ = wire.await })))
        })
    }
}
