//! The flags that say what a replica is to hold.

use anyhow::{Result, bail};
use clap::Args;
use thalweg::{ingest::READINGS_TABLE, replica::Replica, wire::Pattern};

#[derive(Args)]
pub(super) struct Subscribe {
    /// The table to subscribe to [default: readings]
    #[arg(long)]
    table: Option<String>,

    /// The scopes wanted, which for readings are series; may be repeated [default: as before, or
    /// *]
    #[arg(long, value_name = "PATTERN")]
    scope: Vec<Pattern>,

    /// Hold only the readings of this long ago and since, such as 90d, in whole UTC days [default: as
    /// before, or all]
    #[arg(long, value_name = "TIME|all", value_parser = days)]
    last: Option<Days>,

    /// The subscription's name [default: the table's]
    #[arg(long, value_name = "NAME")]
    id: Option<String>,
}

/// There is no number for all of them.
#[derive(Clone, Copy)]
struct Days(Option<u32>);

fn days(text: &str) -> Result<Days> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(Days(None));
    }
    let time = thalweg::sources::parse_duration(text)?;
    // In 3m the letter means minutes, and whoever meant months would be left with nothing.
    if time.as_secs() < 86_400 {
        bail!("it must be a day or more, as in 90d, 6months or 2y");
    }
    Ok(Days(Some(time.as_secs().div_ceil(86_400).try_into()?)))
}

impl Subscribe {
    pub(super) fn is_bare(&self) -> bool {
        self.id.is_none() && self.table.is_none() && self.scope.is_empty() && self.last.is_none()
    }

    /// Returns the subscriptions that the command is about. With no flags, those are all that the
    /// replica has, so that a bare `pull` never widens it.
    pub(super) fn run(&self, replica: &Replica, force: bool) -> Result<Vec<String>> {
        let known = replica.snapshot()?.subscriptions()?;
        if self.is_bare() && !known.is_empty() {
            for one in &known {
                replica.subscribe_recent(
                    one.id(),
                    one.table(),
                    one.scopes().to_vec(),
                    one.recent_days(),
                )?;
            }
            return Ok(known.iter().map(|one| one.id().to_owned()).collect());
        }
        let id = self.id.as_deref().or(self.table.as_deref()).unwrap_or(READINGS_TABLE);
        let before = known.iter().find(|one| one.id() == id);
        let table =
            self.table.as_deref().or(before.map(|one| one.table())).unwrap_or(READINGS_TABLE);
        let scopes = match (&self.scope[..], before) {
            ([], Some(before)) => before.scopes().to_vec(),
            ([], None) => vec![Pattern::all()],
            (given, _) => given.to_vec(),
        };
        let days = match self.last {
            Some(Days(Some(_))) if table != READINGS_TABLE => {
                bail!("--last is only for readings, whose keys are times")
            }
            Some(Days(days)) => days,
            None => before.and_then(|one| one.recent_days()),
        };
        let loss = replica.snapshot()?.left_out(id, &scopes)?;
        if loss.rows > 0 && !force {
            bail!(
                "with these scopes the replica would lose {loss}; to keep them, give the new scopes \
                 an --id of their own, or to delete them, add --force"
            );
        }
        replica.subscribe_recent(id, table, scopes, days)?;
        Ok(vec![id.to_owned()])
    }
}
