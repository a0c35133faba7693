use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use thalweg::wire::SubscriptionCatchup;

use crate::opening;
use crate::output::{self, Field, Format, Listing};

#[derive(Args)]
pub(crate) struct Catchup {
    /// The replica's file
    replica: PathBuf,

    /// Only this subscription
    id: Option<String>,

    /// Print one JSON object for each subscription
    #[arg(long)]
    json: bool,
}

impl Catchup {
    pub(crate) fn run(self) -> Result<()> {
        let snapshot = opening::existing_replica(self.replica)?.snapshot()?;
        let subscriptions = snapshot.subscriptions()?;
        let all = match &self.id {
            Some(id) => vec![snapshot.catchup(id)?],
            None => subscriptions.iter().map(|subscription| subscription.catchup()).collect(),
        };
        if self.json {
            return all.iter().try_for_each(output::say_json);
        }
        let mut table = Listing::new(
            Format::Table,
            &["id", "state", "table", "cursor", "scopes", "reason", "since"],
        )?;
        for catchup in &all {
            match catchup {
                SubscriptionCatchup::Unknown { id } => {
                    let mut fields = [Field::Absent; 7];
                    fields[..2].copy_from_slice(&[id.into(), "unknown".into()]);
                    table.row(&fields)
                }
                SubscriptionCatchup::Known {
                    id,
                    table: name,
                    status,
                    cursor,
                    bootstrap_complete,
                    effective_scopes,
                    reason_code,
                    ..
                } => {
                    let state = match (&**status, bootstrap_complete) {
                        ("active", true) => "complete",
                        ("active", false) => "catching up",
                        (status, _) => status,
                    };
                    let scopes = effective_scopes.as_ref().map(ToString::to_string);
                    let limited = subscriptions
                        .iter()
                        .find(|one| one.id() == id && one.recent_days().is_some());
                    table.row(&[
                        id.into(),
                        state.into(),
                        name.into(),
                        (*cursor).into(),
                        scopes.as_ref().into(),
                        reason_code.as_ref().into(),
                        limited.map(|one| one.first_key()).into(),
                    ])
                }
            }?;
        }
        Ok(table.finish()?)
    }
}
