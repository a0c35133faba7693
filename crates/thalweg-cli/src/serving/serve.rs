use std::{num::NonZero, path::PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use thalweg::server::{Config, Server};

use crate::{
    Global,
    global::{usual_config, zone_from_environment},
    signals::Signals,
};

#[derive(Args)]
pub(crate) struct Serve {
    /// The address. One beyond loopback needs a store with a token [default: 127.0.0.1:7878]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Sources to watch, routes, retention and more [default: thalweg.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Serve {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let mut signals = Signals::listen()?;
        let path = self.config.as_deref().or(usual_config());
        let mut config = path.map_or(Ok(Config::default()), Config::read)?;
        config.max_connections = fit_file_limit(config.max_connections);
        config.zone = zone_from_environment()?.or(config.zone);
        let address = self.listen.unwrap_or_else(|| config.listen.clone());

        let mut global = global.clone();
        global.fill_from(&config);
        let database = global.open_or_create().await?;
        let store = database
            .store()
            .context("--db or THALWEG_DB names a server; serve needs the store itself")?;
        if global.feed_url.is_none() {
            // This fails if the store's feeds are on NATS, where its routes must lead.
            database.queue().feeds().await?;
        }
        let listener = Server::start(store, database.queue(), config).await?.bind(&address).await?;
        path.inspect(|path| tracing::info!("set up by {}", path.display()));
        tracing::info!("listening on http://{}", listener.address());

        let (stop, stopped) = futures::channel::oneshot::channel();
        let two_signals = async {
            signals.next().await;
            _ = stop.send(());
            tracing::info!(
                "stopping once the requests under way end; signal again to stop at once"
            );
            signals.next().await;
        };
        tokio::select! {
            () = listener.serve(async { _ = stopped.await }) => Ok(()),
            () = two_signals => bail!("stopped at once; whatever was confirmed is stored"),
        }
    }
}

/// Raises the limit on open files, and returns how many connections then leave some for the store.
#[cfg(unix)]
fn fit_file_limit(wanted: NonZero<u32>) -> NonZero<u32> {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    const FOR_THE_STORE: u64 = 128;

    let Ok((soft, hard)) = getrlimit(RLIMIT_NOFILE) else { return wanted };
    let raised = (u64::from(wanted.get()) + FOR_THE_STORE).clamp(soft, hard);
    let files = setrlimit(RLIMIT_NOFILE, raised, hard).map_or(soft, |()| raised);
    let most = u32::try_from(files.saturating_sub(FOR_THE_STORE)).unwrap_or(u32::MAX);
    if most < wanted.get() {
        tracing::warn!("the limit of {files} open files allows only {most} connections");
    }
    wanted.min(NonZero::new(most).unwrap_or(NonZero::<u32>::MIN))
}

#[cfg(not(unix))]
fn fit_file_limit(wanted: NonZero<u32>) -> NonZero<u32> {
    wanted
}
