use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use thalweg::server::Server;

use super::setup;
use crate::{
    Global,
    global::usual_config,
    output,
    signals::{Hangups, Signals},
};

#[derive(Args)]
pub(crate) struct Serve {
    /// The address. One beyond loopback needs a store with a token [default: 127.0.0.1:7878]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Sources, webhooks, routes, retention and more. SIGHUP reads it again [default: thalweg.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Only check the configuration, and that its secrets can be read
    #[arg(long)]
    check: bool,
}

impl Serve {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let path = self.config.as_deref().or(usual_config());
        if self.check {
            let path = path.unwrap_or(Path::new("thalweg.toml"));
            setup::read(Some(path))?.check()?;
            return Ok(output::say!("{} is in order", path.display())?);
        }
        let mut signals =
            if path.is_some() { Signals::but_for_hangups() } else { Signals::listen() }?;
        let reloads =
            path.map(|path| Hangups::listen().map(|hangups| (path, hangups))).transpose()?;
        let config = setup::read(path)?;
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
        let server = Server::start(store, database.queue(), config).await?;
        let listener = server.bind(&address).await?;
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
        let reloading = async {
            let Some((path, mut hangups)) = reloads else { return std::future::pending().await };
            loop {
                hangups.next().await;
                if let Err(error) = reload(&server, path).await {
                    tracing::error!("going on with the old configuration: {error:#}");
                }
            }
        };
        tokio::select! {
            () = listener.serve(async { _ = stopped.await }) => Ok(()),
            () = two_signals => bail!("stopped at once; whatever was confirmed is stored"),
            never = reloading => never,
        }
    }
}

async fn reload(server: &Server, path: &Path) -> Result<()> {
    for key in server.reload(setup::read(Some(path))?).await? {
        tracing::warn!("the new `{key}` needs a restart");
    }
    tracing::info!("reloaded {}", path.display());
    Ok(())
}
