use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use thalweg::{
    Database,
    server::{self, Action, Grant, Tokens},
};

use crate::{
    Global,
    output::{self, Format, FormatArgs, Listing, counted, say},
};

#[derive(Subcommand)]
pub(crate) enum Token {
    /// Make a token, and print its secret, once. From the first on, every caller needs one
    Create {
        /// Who is to hold it, as the tap will show them
        station: String,
        #[command(flatten)]
        grants: Grants,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// List tokens, without their secrets
    List(FormatArgs),
    /// Replace a token's grants. Its open streams and its replicas follow suit
    Set {
        /// A token's id, or a station for all of its tokens
        #[arg(value_name = "ID|STATION")]
        which: String,
        #[command(flatten)]
        grants: Grants,
    },
    /// Revoke a token for good. Its replicas delete their rows when they next pull
    Revoke {
        /// A token's id, or a station for all of its tokens
        #[arg(value_name = "ID|STATION")]
        which: String,
    },
}

#[derive(Args)]
pub(crate) struct Grants {
    /// What it may do, as in read:weir/*; may be repeated. The actions are read, publish, ingest,
    /// approve, correct, work, sync, write, tap and admin
    #[arg(long, value_name = "ACTION[:PATTERN]", required = true)]
    grant: Vec<Grant>,
}

impl Grants {
    /// `ingest:weir` is right, and is easily copied to the actions that go by series. A stream may have the
    /// source's name, so it is no error.
    async fn warn_of_bare_sources(&self, database: &Database) {
        for grant in &self.grant {
            let (action, name) = (grant.action(), grant.pattern());
            if matches!(action, Action::Read | Action::Sync)
                && name.is_exact()
                && database.target().sources(name).await.is_ok_and(|found| !found.is_empty())
            {
                output::warn(format_args!(
                    "{grant} covers none of that source's series; for those, give {grant}/*"
                ));
            }
        }
    }
}

impl Token {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let (which, grants) = match self {
            Self::List(format) => return list(&*global.open().await?.tokens(), format.get()).await,
            Self::Create { station, grants, json } => {
                let database = global.open_or_create().await?;
                grants.warn_of_bare_sources(&database).await;
                let new = database.tokens().create(&station, grants.grant).await?;
                if json {
                    return output::say_json(&new);
                } else if !global.quiet {
                    output::tell(format_args!(
                        "made token {}; its secret is shown only now",
                        new.token.id
                    ));
                }
                return Ok(say!("{}", new.secret)?);
            }
            Self::Set { which, grants } => (which, Some(grants)),
            Self::Revoke { which } => (which, None),
        };
        let database = global.open().await?;
        if let Some(grants) = &grants {
            grants.warn_of_bare_sources(&database).await;
        }
        let tokens = database.tokens();
        let mut chosen = tokens.tokens().await?;
        chosen.retain(|token| !token.revoked && (token.id == which || token.station == which));
        // The argument is not repeated, since it may be a secret that was given by mistake.
        ensure!(
            !chosen.is_empty(),
            "no live token has that id or station; `thalweg token list` shows them"
        );
        // The caller's own goes last, since it may be good for nothing after that.
        let secret = std::env::var("THALWEG_TOKEN").unwrap_or_default();
        chosen.sort_by_key(|token| secret.contains(&token.id));
        for server::Token { id, .. } in &chosen {
            match &grants {
                Some(grants) => tokens.set_grants(id, grants.grant.clone()).await?,
                None => tokens.revoke(id).await?,
            }
        }
        let verb = if grants.is_some() { "changed" } else { "revoked" };
        Ok(say!("{verb} {}", counted(chosen.len() as u64, "token"))?)
    }
}

async fn list(tokens: &dyn Tokens, format: Format) -> Result<()> {
    let mut listing = Listing::new(format, &["id", "station", "revoked", "created_at", "grants"])?;
    let mut tokens = tokens.tokens().await?;
    tokens.sort_by_key(|token| (token.station.clone(), token.created_at));
    for token in tokens {
        let grants: Vec<_> = token.grants.iter().map(Grant::to_string).collect();
        listing.row(&[
            (&token.id).into(),
            (&token.station).into(),
            token.revoked.into(),
            token.created_at.into(),
            grants[..].into(),
        ])?;
    }
    Ok(listing.finish()?)
}
