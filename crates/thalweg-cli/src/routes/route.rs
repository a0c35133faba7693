use std::collections::HashMap;

use anyhow::Result;
use clap::Subcommand;
use thalweg::{
    Database,
    log::{Pattern, Start},
    routes,
};

use crate::{
    Global,
    events::explain_trimmed_beginning,
    output::{Format, FormatArgs, Listing},
};

#[derive(Subcommand)]
pub(crate) enum Route {
    /// Have each matching event copied into a feed, by the workers of that feed
    Add {
        /// The route's name
        name: String,
        /// The streams: a name, in which * matches any text
        pattern: Pattern,
        /// The feed
        feed: String,
        /// Begin after this offset [default: 0]
        #[arg(long, value_name = "OFFSET")]
        after: Option<i64>,
        /// Begin at the oldest event kept, though earlier ones were trimmed
        #[arg(long, conflicts_with = "after")]
        oldest: bool,
    },
    /// List routes, with how many events each has yet to copy
    List(FormatArgs),
    /// Remove a route and its rules
    Remove {
        /// The route's name
        name: String,
    },
}

impl Route {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Add { name, pattern, feed, after, oldest } => {
                if feed.contains('*') && pattern.is_exact() {
                    crate::usage_error(&format!(
                        "the feed {feed} looks like a pattern; the order is NAME PATTERN FEED"
                    ));
                }
                let routes = global.open_or_create().await?.routes();
                let start = if oldest { Start::Oldest } else { Start::After(after.unwrap_or(0)) };
                match routes.add(routes::Route::new(&name, pattern, feed), start).await {
                    Err(routes::Error::Log(error)) => {
                        Err(explain_trimmed_beginning(error, "route", &name))
                    }
                    added => Ok(added?),
                }
            }
            Self::List(format) => list(&global.open().await?, format.get()).await,
            Self::Remove { name } => Ok(global.open().await?.routes().remove(&name).await?),
        }
    }
}

async fn list(database: &Database, format: Format) -> Result<()> {
    let consumers = database.log().consumers(&Pattern::all()).await?;
    let consumers: HashMap<_, _> =
        consumers.iter().map(|consumer| (&consumer.name, consumer)).collect();
    let mut listing =
        Listing::new(format, &["name", "pattern", "feed", "offset", "lag", "missed", "rules"])?;
    for route in database.routes().routes().await? {
        let consumer = consumers.get(&route.consumer());
        listing.row(&[
            (&route.name).into(),
            route.pattern.as_str().into(),
            (&route.feed).into(),
            consumer.map(|consumer| consumer.cursor.offset).into(),
            consumer.map(|consumer| consumer.lag).into(),
            consumer.map(|consumer| consumer.missed).into(),
            (route.rules.len() as u64).into(),
        ])?;
    }
    Ok(listing.finish()?)
}
