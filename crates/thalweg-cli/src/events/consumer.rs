use anyhow::{Result, bail};
use clap::Subcommand;
use thalweg::log::{ConsumerChange, ConsumerInfo, Log, Pattern, Start};
use thalweg::wire::RESERVED_PREFIX;

use crate::{
    Global,
    output::{Format, FormatArgs, Listing},
};

#[derive(Subcommand)]
pub(crate) enum Consumer {
    /// List consumers with their offsets and their lag in events
    List(FormatArgs),
    /// Move a consumer, backwards or forwards
    Reset {
        /// The consumer's name
        name: String,
        /// Where it goes on from [default: the oldest event kept]
        #[arg(long, value_name = "OFFSET")]
        after: Option<i64>,
    },
    /// Have a trim stop at a consumer without failing, and leave its reset or removal to an admin
    Pin {
        /// The consumer's name
        name: String,
    },
    /// Take a consumer's pin away
    Unpin {
        /// The consumer's name
        name: String,
    },
    /// Forget a consumer
    Remove {
        /// The consumer's name
        name: String,
    },
}

impl Consumer {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let log = global.open().await?.log();
        let (name, change) = match self {
            Self::List(format) => return list(&*log, format.get()).await,
            Self::Reset { name, after } => {
                (name, ConsumerChange::Reset(after.map_or(Start::Oldest, Start::After)))
            }
            Self::Pin { name } => (name, ConsumerChange::Pin(true)),
            Self::Unpin { name } => (name, ConsumerChange::Pin(false)),
            Self::Remove { name } => (name, ConsumerChange::Remove),
        };
        if name.starts_with(RESERVED_PREFIX) && !matches!(change, ConsumerChange::Reset(_)) {
            bail!(
                "consumer {name:?} is a route's, and can only be reset; `thalweg route remove` ends it"
            );
        }
        // To the log, removing twice is no error. Here the name is likelier misspelt.
        if matches!(change, ConsumerChange::Remove)
            && log.consumer_records(&Pattern::exact(&name)?).await?.is_empty()
        {
            bail!("there is no consumer named {name:?}; `thalweg consumer list` lists them");
        }
        Ok(log.update_consumer(&name, change).await?)
    }
}

async fn list(log: &dyn Log, format: Format) -> Result<()> {
    let mut listing =
        Listing::new(format, &["name", "pattern", "offset", "lag", "missed", "pinned"])?;
    for ConsumerInfo { name, pattern, cursor, lag, missed, pinned, .. } in
        log.consumers(&Pattern::all()).await?
    {
        listing.row(&[
            (&name).into(),
            pattern.as_str().into(),
            cursor.offset.into(),
            lag.into(),
            missed.into(),
            pinned.into(),
        ])?;
    }
    Ok(listing.finish()?)
}
