//! Correcting readings on a replica.

use std::{collections::HashSet, ops::Bound};

use thalweg_ingest::{Correction, READINGS_TABLE, Shown};
use thalweg_replica::{Editor, Error, LocalWrite, Settlement};
use thalweg_sync::Subscription;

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
    let mut subscriptions = editor.subscriptions()?;
    subscriptions.retain(|one| one.table() == READINGS_TABLE);
    let mut made = Vec::new();
    for correction in corrections {
        check_held(editor, &subscriptions, &correction)?;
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

/// A mistyped name must be refused now, while the person is there to mend it. So must a period with readings
/// that they cannot have seen.
fn check_held(
    editor: &Editor<'_>,
    subscriptions: &[Subscription],
    correction: &Correction,
) -> Result<(), Error> {
    let series = &correction.series;
    let since = Subscription::first_key_of(subscriptions, series).unwrap_or_default();
    if matches!(correction.scan().start, Bound::Included(start) if *start < *since) {
        return Err(invalid(format!(
            "the replica holds {series} only since {since}; give a later period, or pull with a longer --last"
        )));
    }
    let any_row = "SELECT 1 FROM thalweg_rows WHERE table_name = ? AND scope = ?";
    // Whether a series with no recent reading exists is for the store to say.
    if since.is_empty()
        && !editor.connection().prepare_cached(any_row)?.exists([READINGS_TABLE, series])?
    {
        return Err(invalid(format!(
            "the replica has no readings of {series:?}; `thalweg catchup` shows its scopes"
        )));
    }
    Ok(())
}

/// Lets a rejected write stand. Unlike [`Settlement::Keep`] alone, it works out a correction afresh, so that
/// the replica shows what an offset or a scale makes of the store's values. It refuses one whose
/// result the store has already for any reading, as when two people have applied the same offset.
pub fn keep_write(editor: &mut Editor<'_>, number: u64) -> Result<(), Error> {
    let is_conflict =
        |local: &LocalWrite| local.rejection().is_some_and(|why| !why.found.is_empty());
    let mut settlement = Settlement::Keep;
    if let Some(local) = editor.find(number)?.filter(is_conflict)
        && let Some(correction) = Correction::in_write(&local.write)
    {
        let made =
            local.rejection().map_or(0, |why| Correction::count_made(&local.write, &why.found));
        if correction.adjusts() && made > 0 {
            let all = local.write.rows.len();
            let rest = if made < all { ", and correct the other readings anew" } else { "" };
            return Err(invalid(format!(
                "the store already has {made} of the {all} values of write {number}, and keeping it would apply it on top of them; drop it{rest}"
            )));
        }
        settlement =
            Settlement::Replace(correction.over_bases(&editor.rebased(&local)?).map_err(invalid)?);
    }
    editor.settle(number, settlement)
}

fn invalid(cause: impl ToString) -> Error {
    thalweg_wire::Error::Rejected(cause.to_string()).into()
}
