use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use clap::Subcommand;
use thalweg::{
    Database,
    log::Start,
    routes::{Route, Schedule},
};

use crate::{
    Global,
    global::default_zone,
    output::{Format, FormatArgs, Listing},
};

#[derive(Subcommand)]
pub(crate) enum Cron {
    /// Have a unit pushed to a feed at each tick, by the workers of that feed or by a server. It replaces a
    /// schedule of the same name and feed
    Add {
        /// The schedule's name
        name: String,
        /// When, such as "30 6 * * 1-5" or @hourly
        expression: String,
        /// The feed
        feed: String,
        /// The zone whose clocks it goes by [default: THALWEG_ZONE, as in thalweg.toml, or UTC]
        #[arg(long)]
        zone: Option<String>,
        /// Each unit's body [default: the schedule's name and the tick's time]
        #[arg(long, value_name = "JSON", value_parser = |text: &str| text.parse::<serde_json::Value>())]
        payload: Option<serde_json::Value>,
    },
    /// List schedules, with their next ticks
    List(FormatArgs),
    /// Remove a schedule
    Remove {
        /// The schedule's name
        name: String,
    },
}

impl Cron {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Add { name, expression, feed, zone, payload } => {
                let usual = default_zone()?.map(|zone| zone.to_string());
                let mut schedule =
                    Schedule::new(expression, zone.or(usual).unwrap_or("UTC".into()));
                schedule.payload = payload;
                // Before a store is made.
                schedule.next_after(Utc::now().timestamp())?;
                let route = Route::scheduled(name, schedule, feed)?;
                Ok(global.open_or_create().await?.routes().add(route, Start::BEGINNING).await?)
            }
            Self::List(format) => list(&global.open().await?, format.get()).await,
            Self::Remove { name } => {
                let routes = global.open().await?.routes();
                let is_it = |route: &Route| route.name == name && route.schedule.is_some();
                ensure!(routes.routes().await?.iter().any(is_it), "there is no schedule {name:?}");
                Ok(routes.remove(&name).await?)
            }
        }
    }
}

async fn list(database: &Database, format: Format) -> Result<()> {
    let mut listing = Listing::new(format, &["name", "expression", "zone", "feed", "next"])?;
    for Route { name, feed, schedule, .. } in database.routes().routes().await? {
        let Some(schedule) = schedule else { continue };
        let next = schedule.next_after(Utc::now().timestamp()).ok();
        listing.row(&[
            (&name).into(),
            (&schedule.cron).into(),
            (&schedule.zone).into(),
            (&feed).into(),
            next.and_then(|next| DateTime::from_timestamp(next, 0)).into(),
        ])?;
    }
    Ok(listing.finish()?)
}
