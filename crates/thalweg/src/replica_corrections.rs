//! Correcting readings on a replica.

use std::collections::HashSet;

use thalweg_ingest::{Correction, READINGS_TABLE, Shown};
use thalweg_replica::{Editor, Error, LocalWrite, Settlement};

use crate::replica_readings::scan;

/// Makes corrections on a replica, offline. It shows them at once, and each is a write of its own that a
/// [puller](thalweg_replica::Puller::send_writes) sends. One that would add a pending offset or scale a
/// second time is left out, as a store leaves it out.
pub fn correct_replica(
    editor: &mut Editor<'_>,
    corrections: Vec<Correction>,
) -> Result<Vec<LocalWrite>, Error> {
    let open = editor.writes()?;
    let pending = open.iter().filter(|local| local.rejection().is_none());
    let mut intents: HashSet<_> = pending.filter_map(|local| local.write.intent.clone()).collect();
    let mut made = Vec::new();
    for correction in corrections {
        check_series(editor, &correction.series)?;
        let rows = scan(editor.connection(), &correction.scan())?.rows;
        let Shown { correction, intent, changes, .. } =
            correction.shown_over(&rows).map_err(invalid)?;
        if intents.insert(intent.clone()) || !correction.adjusts() {
            let number = editor.write_intent(&changes, intent)?;
            made.extend(editor.find(number)?);
        }
    }
    Ok(made)
}

/// A mistyped name must be refused now, while the person is there to mend it.
fn check_series(editor: &Editor<'_>, series: &str) -> Result<(), Error> {
    let any_row = "SELECT 1 FROM thalweg_rows WHERE table_name = ? AND scope = ?";
    let mut any_row = editor.connection().prepare_cached(any_row)?;
    if any_row.exists([READINGS_TABLE, series])? {
        return Ok(());
    }
    // Whether a series with no recent reading exists is for the store to say.
    let subscriptions = editor.subscriptions()?;
    let mut limited = subscriptions
        .iter()
        .filter(|one| one.table() == READINGS_TABLE && one.recent_days().is_some());
    if limited.any(|one| one.holds(series)) {
        return Ok(());
    }
    Err(invalid(format!(
        "the replica has no readings of {series:?}; `thalweg catchup` shows its scopes"
    )))
}

/// Lets a rejected write stand. Unlike [`Settlement::Keep`] alone, it works out a correction afresh, so that
/// the replica shows what an offset or a scale makes of the store's values.
pub fn keep_write(editor: &mut Editor<'_>, number: u64) -> Result<(), Error> {
    let is_conflict =
        |local: &LocalWrite| local.rejection().is_some_and(|why| !why.found.is_empty());
    let mut settlement = Settlement::Keep;
    if let Some(local) = editor.find(number)?.filter(is_conflict)
        && let Some(correction) = Correction::in_write(&local.write)
    {
        settlement =
            Settlement::Replace(correction.over_bases(&editor.rebased(&local)?).map_err(invalid)?);
    }
    editor.settle(number, settlement)
}

fn invalid(cause: impl ToString) -> Error {
    thalweg_wire::Error::Rejected(cause.to_string()).into()
}
