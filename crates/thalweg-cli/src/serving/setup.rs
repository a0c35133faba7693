//! Reading the configuration for `serve` and `poll`, and fitting the process to it.

use std::{num::NonZero, path::Path};

use anyhow::Result;
use thalweg::server::Config;

use crate::global::zone_from_environment;

/// With what the environment and the system's limits make of it.
pub(super) fn read(path: Option<&Path>) -> Result<Config> {
    let mut config = path.map_or(Ok(Config::default()), Config::read)?;
    config.max_connections = fit_file_limit(config.max_connections);
    config.zone = zone_from_environment()?.or(config.zone);
    Ok(config)
}

/// Raises the limit on open files, and returns how many connections then leave some for the store and the sources.
#[cfg(unix)]
fn fit_file_limit(wanted: NonZero<u32>) -> NonZero<u32> {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    const FOR_THE_STORE: u64 = 128;
    const FOR_THE_SOURCES: u64 = 4096;

    let Ok((soft, hard)) = getrlimit(RLIMIT_NOFILE) else { return wanted };
    let raised = (u64::from(wanted.get()) + FOR_THE_STORE + FOR_THE_SOURCES).clamp(soft, hard);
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
