//! Going on with a command that never ends, when its server has been away.

use std::time::Duration;

use thalweg::{Database, client::Client};

use crate::output;

/// How long a server may be away before that is mentioned. Until then the client itself tries again.
const UNMENTIONED: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_secs(1);

/// The database's client, if it is a server, made to give up soon so that an outage can be told of.
pub(crate) fn impatient_client(database: &Database) -> Option<Client> {
    Some(database.client()?.clone().patience(UNMENTIONED))
}

/// Tells of `error`, and repeats `attempt` until it no longer fails in a way that may pass.
pub(crate) async fn wait_out<T>(
    error: thalweg::log::Error,
    mut attempt: impl AsyncFnMut() -> Result<T, thalweg::log::Error>,
) -> Result<T, thalweg::log::Error> {
    if !error.is_transient() {
        return Err(error);
    }
    output::warn(format_args!("{error}; trying again until it is back"));
    loop {
        tokio::time::sleep(PAUSE).await;
        match attempt().await {
            Err(error) if error.is_transient() => {}
            outcome => return outcome.inspect(|_| output::tell("it is back")),
        }
    }
}
