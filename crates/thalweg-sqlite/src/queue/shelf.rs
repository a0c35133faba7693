//! One feed's units in SQL. The rules are in `thalweg_feed::engine`.

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use thalweg_feed::{
    Push, Unit,
    engine::{Burial, Shelf, Stage, State},
};

use crate::error::{Fault, Result};

pub(super) struct SqlShelf<'db> {
    db: &'db Connection,
    /// Zero, which no unit has, if nothing was ever pushed to the feed.
    feed: i64,
}

impl<'db> SqlShelf<'db> {
    pub(super) fn open(db: &'db Connection, name: &str) -> Result<Self> {
        let mut find = db.prepare_cached("SELECT id FROM thalweg_feeds WHERE name = ?")?;
        Ok(Self { db, feed: find.query_row([name], |row| row.get(0)).optional()?.unwrap_or(0) })
    }

    pub(super) fn count(&self, stage: Stage, due_ms: i64) -> Result<u64> {
        let sql =
            "SELECT count(*) FROM thalweg_unit_states WHERE feed = ? AND stage = ? AND due_ms <= ?";
        let mut count = self.db.prepare_cached(sql)?;
        Ok(count.query_one([self.feed, stage as i64, due_ms], |row| row.get::<_, i64>(0))? as u64)
    }

    fn select(
        &self,
        clauses: &str,
        arguments: impl Params,
        limit: usize,
    ) -> Result<Vec<(i64, State)>> {
        let sql = format!(
            "SELECT number, stage, due_ms, attempts, fence FROM thalweg_unit_states
             WHERE feed = ? AND {clauses}"
        );
        self.db.prepare_cached(&sql)?.query_and_then(arguments, state_in)?.take(limit).collect()
    }

    fn execute(&self, sql: &str, arguments: impl Params) -> Result<()> {
        Ok(self.db.prepare_cached(sql)?.execute(arguments).map(drop)?)
    }
}

/// Reads a row that begins with a unit's number, stage, due time, attempts and fence.
pub(crate) fn state_in(row: &Row<'_>) -> Result<(i64, State)> {
    let (number, stage, due_ms, attempts, fence): (_, u8, _, _, _) = row.try_into()?;
    let stage = Stage::ALL.get(usize::from(stage));
    let stage = *stage.ok_or_else(|| Fault::damaged("a unit is in no known stage"))?;
    Ok((number, State { stage, due_ms, attempts, fence }))
}

pub(super) fn push(db: &Connection, name: &str, units: &[Push], now_ms: i64) -> Result<()> {
    if units.is_empty() {
        return Ok(());
    }
    db.prepare_cached("INSERT OR IGNORE INTO thalweg_feeds (name) VALUES (?)")?.execute([name])?;
    let mut shelf = SqlShelf::open(db, name)?;
    let count = units.len() as i64;
    let last: i64 = db
        .prepare_cached("UPDATE thalweg_meta SET last_unit = last_unit + ? RETURNING last_unit")?
        .query_one([count], |row| row.get(0))?;
    let mut insert_unit =
        db.prepare_cached("INSERT INTO thalweg_units (number, id, body) VALUES (?, ?, ?)")?;
    let mut insert_state =
        db.prepare_cached("INSERT INTO thalweg_unit_states VALUES (?, ?, ?, ?, 0, 0)")?;
    for (number, Push { unit, delay, .. }) in (last - count + 1..).zip(units) {
        let State { stage, due_ms, .. } = State::pushed(now_ms, *delay);
        insert_unit.execute(params![number, unit.id, unit.body])?;
        insert_state.execute(params![number, shelf.feed, stage as u8, due_ms])?;
    }
    shelf.announce()
}

impl Shelf for SqlShelf<'_> {
    type Error = Fault;

    fn first(&self, stage: Stage, due_ms: i64, limit: usize) -> Result<Vec<(i64, State)>> {
        self.select(
            "stage = ? AND due_ms <= ? ORDER BY due_ms, number",
            [self.feed, stage as i64, due_ms],
            limit,
        )
    }

    fn dead_after(&self, after: i64, limit: usize) -> Result<Vec<(i64, State)>> {
        self.select(
            "stage = ? AND due_ms = 0 AND number > ? ORDER BY number",
            [self.feed, Stage::Dead as i64, after],
            limit,
        )
    }

    fn state(&self, number: i64) -> Result<Option<State>> {
        Ok(self.select("number = ?", [self.feed, number], 1)?.pop().map(|(_, state)| state))
    }

    fn unit(&self, number: i64) -> Result<(Unit, Option<Burial>)> {
        let sql = "SELECT id, body, reason, buried_at FROM thalweg_units WHERE number = ?";
        Ok(self.db.prepare_cached(sql)?.query_one([number], |row| {
            let burial = row.get::<_, Option<String>>(2)?.zip(row.get(3)?);
            Ok((
                Unit { id: row.get(0)?, body: row.get(1)? },
                burial.map(|(reason, at)| Burial { reason, at }),
            ))
        })?)
    }

    fn save(&mut self, number: i64, state: State, burial: Option<Burial>) -> Result<()> {
        if let Some(Burial { reason, at }) = burial {
            self.execute(
                "UPDATE thalweg_units SET reason = ?, buried_at = ? WHERE number = ?",
                params![reason, at, number],
            )?;
        }
        self.execute(
            "UPDATE thalweg_unit_states SET stage = ?, due_ms = ?, attempts = ?, fence = ? WHERE number = ?",
            params![state.stage as u8, state.due_ms, state.attempts, state.fence, number],
        )
    }

    fn remove(&mut self, number: i64) -> Result<()> {
        self.execute("DELETE FROM thalweg_unit_states WHERE number = ?", [number])?;
        self.execute("DELETE FROM thalweg_units WHERE number = ?", [number])
    }

    fn announce(&mut self) -> Result<()> {
        self.execute("UPDATE thalweg_meta SET feed_news = feed_news + 1", [])
    }
}
