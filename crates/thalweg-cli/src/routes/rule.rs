use anyhow::Result;
use bytesize::ByteSize;
use clap::{ArgGroup, Args, Subcommand};
use thalweg::{
    log::Pattern,
    routes::{self, Action},
};

use crate::{
    Global,
    output::{FormatArgs, Listing},
};

#[derive(Subcommand)]
pub(crate) enum Rule {
    /// Add a rule after a route's others. The first that matches an event decides
    Add(Add),
    /// List rules, in the order that they are tried
    List {
        /// Only this route's
        route: Option<String>,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Remove a rule. What it has held stays held
    Remove {
        /// The route
        route: String,
        /// The rule's name
        name: String,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("action").required(true))]
pub(crate) struct Add {
    /// The route
    route: String,
    /// The rule's name
    name: String,

    /// Park the unit until it is released or dropped
    #[arg(long, group = "action")]
    hold: bool,

    /// Send the unit to this feed instead
    #[arg(long, value_name = "FEED", group = "action")]
    divert: Option<String>,

    /// Only events of these streams
    #[arg(long, value_name = "PATTERN", default_value = "*")]
    subject: Pattern,

    /// Only events with a key that matches
    #[arg(long, value_name = "PATTERN")]
    key: Option<Pattern>,

    /// Only payloads of at least this size, such as 100000 or 100KB
    #[arg(long, value_name = "SIZE")]
    min_size: Option<ByteSize>,

    /// Only payloads of at most this size
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
}

impl Rule {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let routes = global.open().await?.routes();
        let (only, format) = match self {
            Self::Add(add) => {
                let mut rule =
                    routes::Rule::new(add.name, add.divert.map_or(Action::Hold, Action::Divert));
                rule.subject = add.subject;
                rule.key = add.key;
                rule.min_size = add.min_size.map(|size| size.0);
                rule.max_size = add.max_size.map(|size| size.0);
                return Ok(routes.add_rule(&add.route, rule).await?);
            }
            Self::Remove { route, name } => return Ok(routes.remove_rule(&route, &name).await?),
            Self::List { route, format } => (route, format.get()),
        };
        super::check_known(&*routes, only.as_ref()).await?;
        let mut listing = Listing::new(
            format,
            &["route", "name", "action", "feed", "subject", "key", "min_size", "max_size"],
        )?;
        for route in routes
            .routes()
            .await?
            .iter()
            .filter(|route| only.as_ref().is_none_or(|only| *only == route.name))
        {
            for rule in &route.rules {
                let (action, feed) = match &rule.action {
                    Action::Hold => ("hold", None),
                    Action::Divert(feed) => ("divert", Some(feed)),
                    _ => ("other", None),
                };
                listing.row(&[
                    (&route.name).into(),
                    (&rule.name).into(),
                    action.into(),
                    feed.into(),
                    rule.subject.as_str().into(),
                    rule.key.as_ref().map(Pattern::as_str).into(),
                    rule.min_size.into(),
                    rule.max_size.into(),
                ])?;
            }
        }
        Ok(listing.finish()?)
    }
}
