//! A row of `thalweg_unit_states`.

use rusqlite::{Connection, Row, params};
use thalweg_feed::engine::{Stage, State};

use crate::{
    checksum,
    error::{Fault, Result},
};

/// What [`Run::read`] takes, as the first columns of a row.
macro_rules! run_columns {
    () => {
        "first, last, feed, stage, due_ms, attempts, fence, priority, has_key, thalweg_unit_states.checksum"
    };
}
pub(crate) use run_columns;

/// Units that have consecutive numbers and are alike.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) first: i64,
    pub(crate) last: i64,
    pub(crate) feed: i64,
    pub(crate) state: State,
}

impl Run {
    pub(crate) fn read(row: &Row<'_>) -> Result<Self> {
        let run = Self::unverified(row)?;
        checksum::verify(
            run.checksum(),
            row.get(9)?,
            format_args!("the state of unit {}", run.first),
        )?;
        Ok(run)
    }

    fn unverified(row: &Row<'_>) -> Result<Self> {
        let (first, last, feed, stage, due_ms, attempts, fence, priority, has_key) =
            <(_, _, _, u8, _, _, _, _, _)>::try_from(row)?;
        let stage = Stage::ALL.get(usize::from(stage));
        let stage = *stage.ok_or_else(|| Fault::damaged("a unit is in no known stage"))?;
        let state = State { stage, due_ms, attempts, fence, priority, has_key };
        Ok(Self { first, last, feed, state })
    }

    /// The run that holds the unit of this number, in whichever feed.
    pub(super) fn holding(db: &Connection, number: i64) -> Result<Option<Self>> {
        let mut find = db.prepare_cached(concat!(
            "SELECT ",
            run_columns!(),
            " FROM thalweg_unit_states WHERE first <= ? ORDER BY first DESC LIMIT 1"
        ))?;
        let found = find.query_and_then([number], Self::read)?.next().transpose()?;
        Ok(found.filter(|run| number <= run.last))
    }

    pub(crate) fn insert(self, db: &Connection) -> Result<()> {
        let Self { first, last, feed, state } = self;
        let State { stage, due_ms, attempts, fence, priority, has_key } = state;
        let sql = "INSERT INTO thalweg_unit_states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let (stage, checksum) = (stage as u8, self.checksum());
        db.prepare_cached(sql)?.execute(params![
            first, last, feed, stage, due_ms, attempts, fence, priority, has_key, checksum
        ])?;
        Ok(())
    }

    /// Stores it as ending with the unit `last`.
    pub(super) fn end_at(self, db: &Connection, last: i64) -> Result<()> {
        let sql = "UPDATE thalweg_unit_states SET last = ?, checksum = ? WHERE first = ?";
        db.prepare_cached(sql)?.execute([last, Self { last, ..self }.checksum(), self.first])?;
        Ok(())
    }

    /// For the migration that adds checksums. A run that will not decode is left to fail when it is read.
    pub(crate) fn fill_in_checksums(db: &Connection) -> Result<()> {
        let mut all =
            db.prepare(concat!("SELECT ", run_columns!(), " FROM thalweg_unit_states"))?;
        let runs: Vec<_> = all.query_and_then([], Self::unverified)?.collect();
        runs.into_iter().flatten().try_for_each(|run| run.end_at(db, run.last))
    }

    fn checksum(self) -> i64 {
        let State { stage, due_ms, attempts, fence, priority, has_key } = self.state;
        let [attempts, priority, has_key] = [attempts.into(), priority.into(), has_key.into()];
        let Self { first, last, feed, .. } = self;
        checksum::of(
            [first, last, feed, stage as i64, due_ms, attempts, fence, priority, has_key],
            &[],
        )
    }
}
