//! The commands on routes from the log into feeds.

mod cron;
mod held;
mod route;
mod rule;

use anyhow::{Result, ensure};
use thalweg::routes::Routes;

pub(crate) use self::{cron::Cron, held::Held, route::Route, rule::Rule};

/// A misspelt route would otherwise seem to have no rules and to hold nothing. Held units outlive their route.
async fn check_known(routes: &dyn Routes, name: Option<&String>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    ensure!(
        routes.holders().await?.contains(name)
            || routes.routes().await?.iter().any(|route| route.name == *name),
        "there is no route {name:?}; `thalweg route list` lists them"
    );
    Ok(())
}
