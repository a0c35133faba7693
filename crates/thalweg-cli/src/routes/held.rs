use anyhow::Result;
use clap::{Args, Subcommand};
use thalweg::routes::{self, Routes};

use crate::{
    Global,
    output::{Format, FormatArgs, Listing, counted, say},
};

#[derive(Subcommand)]
pub(crate) enum Held {
    /// List the units that rules have parked
    List {
        /// Only this route's
        route: Option<String>,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Send held units on to their feed
    Release(Choice),
    /// Delete held units. Their events stay in the log
    Drop(Choice),
}

#[derive(Args)]
pub(crate) struct Choice {
    /// The route
    route: String,

    /// Their offsets, as `held list` shows them
    #[arg(value_name = "OFFSET", required_unless_present = "all")]
    offsets: Vec<i64>,

    /// All that the route holds
    #[arg(long, conflicts_with = "offsets")]
    all: bool,
}

impl Held {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let routes = global.open().await?.routes();
        let (Choice { route, mut offsets, all }, releases) = match self {
            Self::List { route, format } => return list(&*routes, route, format.get()).await,
            Self::Release(choice) => (choice, true),
            Self::Drop(choice) => (choice, false),
        };
        if all {
            super::check_known(&*routes, Some(&route)).await?;
            each_held(&*routes, &route, |held| {
                offsets.push(held.offset);
                Ok(())
            })
            .await?;
        }
        for &offset in &offsets {
            if releases {
                routes.release(&route, offset).await
            } else {
                routes.drop_held(&route, offset).await
            }?;
        }
        Ok(say!(
            "{} {}",
            if releases { "released" } else { "dropped" },
            counted(offsets.len() as u64, "unit")
        )?)
    }
}

async fn list(routes: &dyn Routes, only: Option<String>, format: Format) -> Result<()> {
    super::check_known(routes, only.as_ref()).await?;
    let mut listing =
        Listing::new(format, &["route", "offset", "id", "size", "rule", "feed", "reason"])?;
    for route in routes
        .holders()
        .await?
        .iter()
        .filter(|route| only.as_ref().is_none_or(|only| only == *route))
    {
        let row =
            |routes::HeldUnit { route, offset, id, size, rule, feed, reason, .. }: &routes::HeldUnit| {
                Ok(listing.row(&[
                    route.into(),
                    (*offset).into(),
                    id.into(),
                    (*size).into(),
                    rule.into(),
                    feed.into(),
                    reason.as_deref().into(),
                ])?)
            };
        each_held(routes, route, row).await?;
    }
    Ok(listing.finish()?)
}

async fn each_held(
    routes: &dyn Routes,
    route: &str,
    mut visit: impl FnMut(&routes::HeldUnit) -> Result<()>,
) -> Result<()> {
    let mut after = 0;
    loop {
        let page = routes.held(route, after).await?;
        let Some(last) = page.last() else { return Ok(()) };
        after = last.offset;
        page.iter().try_for_each(&mut visit)?;
    }
}
