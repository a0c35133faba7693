//! Corrections that are made on a replica.
//!
//! Each is the intent of a [`Write`] to the readings of its series. The write's rows are those that it covers:
//! as the person saw them, and as the replica expects them to become, with 0 for their pass.

use std::collections::BTreeMap;

use serde_json::json;
use thalweg_log::StorageErrorKind;
use thalweg_store::{Changes, Rows, Scan};
use thalweg_wire::{
    limits,
    write::{RowWrite, Verdict, Write},
};

use super::{READINGS_TABLE, damaged, row, transaction::Transaction};
use crate::{
    Amendment, Correction, Error, Id, OUT_OF_RANGE, Operation, Reading, SubmitOptions, Target,
    Version, error::rejected, normalise::rounded_up, source_of,
};

/// Makes the correction in a replica's write, in one commit with `receipt`. The target must be on a store
/// in this process. It fails only if trying again may help.
pub async fn apply_write(
    target: &dyn Target,
    write: &Write,
    receipt: Changes,
) -> Result<Verdict, Error> {
    let Some(correction) = Correction::in_write(write) else {
        return Ok(Verdict::invalid(
            "readings take no plain rows, but only corrections of the write's series",
        ));
    };
    let mut amendment =
        Amendment::new(source_of(&write.scope), Operation::Correct(vec![correction]));
    amendment.author.clone_from(&write.author);
    let options = SubmitOptions {
        checkpoint: Some(receipt),
        write: Some(write.clone()),
        ..SubmitOptions::default()
    };
    match target.amend(&amendment, &options).await {
        Ok(_) => Ok(Verdict::Applied),
        Err(Error::BaseChanged { found }) => Ok(Verdict::conflict(found)),
        // This will not pass by itself, and must not hold up the writes to other series.
        Err(Error::Store(thalweg_log::Error::Storage(cause)))
            if cause.kind == StorageErrorKind::Damaged =>
        {
            Ok(Verdict::invalid(cause))
        }
        Err(error @ (Error::Store(thalweg_log::Error::Storage(_)) | Error::Overtaken { .. })) => {
            Err(error)
        }
        Err(error) if error.is_transient() => Err(error),
        Err(error) => Ok(Verdict::invalid(error)),
    }
}

/// Fails with [`Error::BaseChanged`] unless the readings are as the writer saw them.
///
/// What the source has sent into the period since is no conflict, as a correction holds for such readings too.
/// What another person has entered there is.
pub(super) async fn check_bases(
    tx: &mut Transaction<'_>,
    correction: &Correction,
    write: &Write,
) -> Result<(), Error> {
    tx.relied_on.insert(write.scope.clone());
    let (mut found, mut left) = (BTreeMap::new(), &write.rows[..]);
    while let Some(first) = left.first() {
        let scan = Scan::new(READINGS_TABLE, &write.scope)
            .from(&first.key)
            .max_rows(left.len().min(10_000));
        let page = tx.store.scan(scan).await?;
        let stored: BTreeMap<_, _> = page.rows.iter().collect();
        let end = page.rows.last().filter(|_| page.has_more);
        let (covered, later) =
            left.split_at(left.partition_point(|row| end.is_none_or(|(end, _)| *row.key <= *end)));
        for RowWrite { key, base, .. } in covered {
            let now = stored.get(&**key).copied();
            if unmarked(key, now) != unmarked(key, base.as_deref()) {
                found.insert(key.clone(), now.map(str::to_owned));
            }
        }
        left = later;
    }
    let entered = tx
        .corrections_of(&write.scope)
        .map(|other| &other.correction)
        .filter(|other| other.value.is_some());
    let ids = entered.map(|other| (other.span.from, other.replicate.unwrap_or(0)));
    let keys: Vec<_> =
        ids.filter(|id| correction.covers(*id)).map(|id| row::key_of(id.0, id.1)).collect();
    for key in
        keys.into_iter().filter(|key| write.rows.binary_search_by(|row| row.key.cmp(key)).is_err())
    {
        let page = tx.store.scan(Scan::new(READINGS_TABLE, &write.scope).only(&key)).await?;
        found.extend(page.rows.last().map(|(_, json)| (key, Some(json.to_owned()))));
    }
    if found.is_empty() { Ok(()) } else { Err(Error::BaseChanged { found }) }
}

/// The reading in a row, without what a replica cannot foresee: its pass, and the mark of the valid range.
fn unmarked(key: &str, json: Option<&str>) -> Option<Reading> {
    let mut reading = row::parse(key, json?)?.reading;
    if let Some(own) = reading.qualifier.as_deref().and_then(|text| text.strip_suffix(OUT_OF_RANGE))
    {
        let own = own.trim_end();
        reading.qualifier = (!own.is_empty()).then(|| own.into());
    }
    Some(reading)
}

/// A correction as a replica shows it until the store has made it.
#[derive(Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Shown {
    /// The correction, aimed as the store would aim it.
    pub correction: Correction,
    /// The same, as the intent of its write.
    pub intent: String,
    /// What it makes of each reading that it covers.
    pub changes: Changes,
}

impl Correction {
    /// The correction that a write is, if it is one.
    #[doc(hidden)]
    pub fn in_write(write: &Write) -> Option<Self> {
        let correction: Self = serde_json::from_str(write.intent.as_ref()?).ok()?;
        (write.table == READINGS_TABLE && correction.series == write.scope).then_some(correction)
    }

    /// The rows that [`shown_over`](Self::shown_over) needs: those in its span, up to one more than a write holds.
    pub fn scan(&self) -> Scan {
        let scan =
            Scan::new(READINGS_TABLE, &self.series).whole().max_rows(limits::MAX_WRITE_ROWS + 1);
        row::within(scan, rounded_up(self.span))
    }

    /// What it makes of these rows of its series. It refuses what the store would refuse of them.
    #[doc(hidden)]
    pub fn shown_over(mut self, rows: &Rows) -> Result<Shown, Error> {
        self.check()?;
        if rows.len() > limits::MAX_WRITE_ROWS {
            return Err(rejected(format!(
                "on a replica, one correction takes up to {} readings; give shorter periods, or correct the store",
                limits::MAX_WRITE_ROWS
            )));
        }
        self.span = rounded_up(self.span);
        let mut covered = BTreeMap::new();
        for (key, json) in rows.iter() {
            let reading = unmarked(key, Some(json))
                .ok_or_else(|| damaged(READINGS_TABLE, &self.series, key))?;
            covered.extend(self.covers(reading.id()).then(|| (reading.id(), Some(reading))));
        }
        let correction = self.aimed_at(&covered.keys().take(2).copied().collect::<Vec<_>>())?;
        if covered.is_empty() {
            covered.insert((correction.span.from, correction.replicate.unwrap_or(0)), None);
        }
        Ok(Shown {
            changes: correction.changes_to(covered)?,
            intent: json!(correction).to_string(),
            correction,
        })
    }

    /// How many of the rows that a conflict has `found` are just what the write was to make of them.
    #[doc(hidden)]
    pub fn count_made(write: &Write, found: &BTreeMap<String, Option<String>>) -> usize {
        let is_same = |RowWrite { key, value, .. }: &&RowWrite| {
            found
                .get(key)
                .is_some_and(|now| unmarked(key, now.as_deref()) == unmarked(key, value.as_deref()))
        };
        write.rows.iter().filter(is_same).count()
    }

    /// What it makes of the bases of a write.
    #[doc(hidden)]
    pub fn over_bases(&self, write: &Write) -> Result<Changes, Error> {
        let reading = |RowWrite { key, base, .. }: &RowWrite| {
            Some((row::parse_id(key)?.0, unmarked(key, base.as_deref())))
        };
        self.changes_to(write.rows.iter().filter_map(reading))
    }

    fn changes_to(
        &self,
        readings: impl IntoIterator<Item = (Id, Option<Reading>)>,
    ) -> Result<Changes, Error> {
        let mut changes = Changes::new(READINGS_TABLE, &self.series)?;
        for (id, beneath) in readings {
            let key = row::key_of(id.0, id.1);
            match self.apply(id, beneath) {
                Some(reading) => row::put(&mut changes, &key, &reading, 0)?,
                None => _ = changes.delete(&key)?,
            }
        }
        Ok(changes)
    }
}

impl Version {
    /// The version in a row of [`READINGS_TABLE`], unless the row is not one that ingest wrote.
    #[doc(hidden)]
    pub fn from_row(key: &str, json: &str) -> Option<Self> {
        row::parse(key, json)
    }
}
