//! Connecting to one server, within a deadline.

use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::{
    Client, Config, Connection, Error, SimpleQueryMessage, Socket,
    config::{Host, SslMode},
    error::SqlState,
    tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::passwords::PasswordFile;

/// The half of a connection that does its input and output.
pub type Wire = Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Why no connection was made.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The network or the server refused it.
    #[error(transparent)]
    Postgres(#[from] Error),
    /// The server was silent, or is not of the kind that is wanted. That can change.
    #[error("{0}")]
    Unfit(String),
    /// A password file that was named cannot be used.
    #[error("{0}")]
    PasswordFile(String),
}

/// What a server is at the moment.
#[derive(Clone, Copy, Default)]
pub(crate) struct State {
    pub(crate) is_standby: bool,
    pub(crate) is_read_only: bool,
}

pub(crate) struct Server {
    /// It has one host.
    pub(crate) config: Config,
    /// What `allow` and `prefer` try if the server's rules of access refuse the mode of `config`.
    pub(crate) second_mode: Option<SslMode>,
    pub(crate) tls: MakeRustlsConnect,
    pub(crate) passwords: Option<PasswordFile>,
}

impl Server {
    pub(crate) fn host(&self) -> String {
        match &self.config.get_hosts()[0] {
            Host::Tcp(name) => name.clone(),
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        }
    }

    pub(crate) fn port(&self) -> u16 {
        self.config.get_ports().first().copied().unwrap_or(5432)
    }

    pub(crate) fn time_limit(&self) -> Duration {
        self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT)
    }

    pub(crate) fn unfit(&self, how: &str) -> ConnectError {
        ConnectError::Unfit(format!("{}:{} {how}", self.host(), self.port()))
    }

    /// `tokio-postgres` times only the TCP handshake, which the system completes for a server that hangs.
    pub(crate) async fn open(
        &self,
        asks_state: bool,
    ) -> Result<(Client, Wire, State), ConnectError> {
        let limit = self.time_limit();
        let opening = async {
            let (client, mut wire) = self.log_in(limit).await?;
            let state =
                if asks_state { state_of(&client, &mut wire).await? } else { State::default() };
            Ok((client, wire, state))
        };
        let silent = |_| self.unfit(&format!("did not answer within {} s", limit.as_secs()));
        timeout(limit, opening).await.map_err(silent)?
    }

    async fn log_in(&self, limit: Duration) -> Result<(Client, Wire), ConnectError> {
        let mut config = self.config.clone();
        // This one is for each address of the host, and leaves time for a second.
        config.connect_timeout(limit / 2);
        // Read each time, so that a password can be changed under a running process.
        if let Some(file) = &self.passwords
            && let Some(password) = file.find(self).map_err(ConnectError::PasswordFile)?
        {
            config.password(password);
        }
        let first = config.connect(self.tls.clone()).await;
        // libpq also goes on in plain text if the handshake fails. Here that could be over a certificate
        // that libpq would have taken, so it is an error.
        let is_refused_by_rule =
            |error: &Error| error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        // A pooler that requires TLS refuses plain text with a code of its own.
        let is_plain = config.get_ssl_mode() == SslMode::Disable;
        let is_wrong_password = |error: &Error| error.code() == Some(&SqlState::INVALID_PASSWORD);
        Ok(match (first, self.second_mode) {
            (Err(error), Some(mode))
                if is_refused_by_rule(&error) || is_plain && !is_wrong_password(&error) =>
            {
                // If both fail, the one that got further says more.
                let is_further =
                    |later: &Error| later.code().is_some() && !is_refused_by_rule(later);
                let choose = |later: Error| if is_further(&later) { later } else { error };
                config.ssl_mode(mode).connect(self.tls.clone()).await.map_err(choose)?
            }
            (first, _) => first?,
        })
    }
}

/// It is asked, since what a pooler announces may be of a server that it had earlier.
async fn state_of(client: &Client, wire: &mut Wire) -> Result<State, Error> {
    let ask = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::boolean";
    let answer = tokio::select! {
        answer = client.simple_query(ask) => answer?,
        Err(error) = wire => return Err(error),
    };
    let is_true = |column| {
        answer.iter().any(
            |part| matches!(part, SimpleQueryMessage::Row(row) if row.get(column) == Some("t")),
        )
    };
    Ok(State { is_standby: is_true(0), is_read_only: is_true(1) })
}
