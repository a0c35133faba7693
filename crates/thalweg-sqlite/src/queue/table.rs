//! One feed's units in SQL. The rules are in `thalweg_feed::engine`.
//!
//! Units are mostly pushed, claimed and settled in the order of their numbers, so one row holds the
//! state of a whole run of them. A batch then costs a few statements, whatever its size.

use std::{collections::VecDeque, ops::Range};

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use thalweg_feed::{
    Push, Unit,
    engine::{Burial, Stage, State, UnitTable},
};

use crate::{
    checksum,
    error::{Fault, Result},
};

/// Bodies are read ahead up to this many bytes.
const AHEAD_BYTES: usize = 256 << 10;

pub(super) struct SqlTable<'db> {
    db: &'db Connection,
    /// Zero, which no unit has, if nothing was ever pushed to the feed.
    feed: i64,
    /// A run that is yet to be written: its new state, or `None` if it is removed.
    unwritten: Option<(Range<i64>, Option<State>)>,
    /// The stored run that was last looked up.
    known: Option<(Range<i64>, State)>,
    /// The units that were last listed, and the bodies of some that follow the one last asked for.
    listed: Vec<i64>,
    ahead: VecDeque<(i64, Unit, Option<Burial>)>,
}

/// Reads a row that begins with a unit's number, stage, due time, attempts and fence.
pub(crate) fn state_in(row: &Row<'_>) -> Result<(i64, State)> {
    let (number, stage, due_ms, attempts, fence): (_, u8, _, _, _) = row.try_into()?;
    let stage = Stage::ALL.get(usize::from(stage));
    let stage = *stage.ok_or_else(|| Fault::damaged("a unit is in no known stage"))?;
    Ok((number, State { stage, due_ms, attempts, fence }))
}

pub(crate) fn checksum_of(unit: &Unit) -> i64 {
    checksum::of([], &[unit.id.as_bytes(), &unit.body])
}

/// Reads a unit's id, body, checksum, reason and time of burial, in a row that begins with its number.
pub(crate) fn unit_in(row: &Row<'_>, first: usize) -> Result<(Unit, Option<Burial>)> {
    let burial = row.get::<_, Option<String>>(first + 3)?.zip(row.get(first + 4)?);
    let unit = Unit { id: row.get(first)?, body: row.get(first + 1)? };
    if checksum_of(&unit) != row.get::<_, i64>(first + 2)? {
        let number: i64 = row.get(0)?;
        return Err(Fault::damaged(format_args!("unit {number} fails its checksum")));
    }
    Ok((unit, burial.map(|(reason, at)| Burial { reason, at })))
}

impl<'db> SqlTable<'db> {
    /// Runs `work` on a feed's table, and writes what it has left unwritten.
    pub(super) fn with<T>(
        db: &'db Connection,
        name: &str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut find = db.prepare_cached("SELECT id FROM thalweg_feeds WHERE name = ?")?;
        let feed = find.query_row([name], |row| row.get(0)).optional()?.unwrap_or(0);
        let mut table = Self {
            db,
            feed,
            unwritten: None,
            known: None,
            listed: Vec::new(),
            ahead: VecDeque::new(),
        };
        let done = work(&mut table)?;
        table.flush().map(|()| done)
    }

    pub(super) fn count(&self, stage: Stage, due_ms: i64) -> Result<u64> {
        let sql = "SELECT ifnull(sum(last - first + 1), 0) FROM thalweg_unit_states WHERE feed = ? AND stage = ? AND due_ms <= ?";
        let mut count = self.db.prepare_cached(sql)?;
        Ok(count.query_one([self.feed, stage as i64, due_ms], |row| row.get::<_, i64>(0))? as u64)
    }

    /// The first `limit` units numbered above `after` in the runs that `sql` selects.
    fn list(
        &mut self,
        sql: &str,
        arguments: impl Params,
        after: i64,
        limit: usize,
    ) -> Result<Vec<(i64, State)>> {
        self.flush()?;
        let (mut statement, mut units) = (self.db.prepare_cached(sql)?, Vec::new());
        let mut runs = statement.query(arguments)?;
        while units.len() < limit
            && let Some(run) = runs.next()?
        {
            let (first, state) = state_in(run)?;
            let numbers = first.max(after.saturating_add(1))..=run.get(5)?;
            units.extend(numbers.take(limit - units.len()).map(|number| (number, state)));
        }
        self.listed = units.iter().map(|(number, _)| *number).collect();
        Ok(units)
    }

    fn change(&mut self, number: i64, state: Option<State>) -> Result<()> {
        match &mut self.unwritten {
            Some((run, same)) if run.end == number && *same == state => run.end += 1,
            _ => {
                self.flush()?;
                self.unwritten = Some((number..number + 1, state));
            }
        }
        Ok(())
    }

    /// Cuts the unwritten run out of those that it overlaps, and puts it in their place.
    fn flush(&mut self) -> Result<()> {
        let Some((run, state)) = self.unwritten.take() else { return Ok(()) };
        let ends = [run.start, run.end - 1];
        self.known = None;
        self.execute(
            "INSERT INTO thalweg_unit_states SELECT ?2 + 1, last, feed, stage, due_ms, attempts, fence
             FROM thalweg_unit_states
             WHERE first = (SELECT max(first) FROM thalweg_unit_states WHERE first <= ?2) AND last > ?2",
            ends,
        )?;
        self.execute(
            "UPDATE thalweg_unit_states SET last = ?1 - 1
             WHERE first = (SELECT max(first) FROM thalweg_unit_states WHERE first < ?1) AND last >= ?1",
            [run.start],
        )?;
        self.execute("DELETE FROM thalweg_unit_states WHERE first BETWEEN ? AND ?", ends)?;
        let Some(State { stage, due_ms, attempts, fence }) = state else {
            return self.execute("DELETE FROM thalweg_units WHERE number BETWEEN ? AND ?", ends);
        };
        self.execute(
            "INSERT INTO thalweg_unit_states VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![ends[0], ends[1], self.feed, stage as u8, due_ms, attempts, fence],
        )
    }

    fn execute(&self, sql: &str, arguments: impl Params) -> Result<()> {
        Ok(self.db.prepare_cached(sql)?.execute(arguments).map(drop)?)
    }
}

pub(super) fn push(db: &Connection, name: &str, units: &[Push], now_ms: i64) -> Result<()> {
    if units.is_empty() {
        return Ok(());
    }
    db.prepare_cached("INSERT OR IGNORE INTO thalweg_feeds (name) VALUES (?)")?.execute([name])?;
    let count = units.len() as i64;
    let last: i64 = db
        .prepare_cached("UPDATE thalweg_meta SET last_unit = last_unit + ? RETURNING last_unit")?
        .query_one([count], |row| row.get(0))?;
    let mut insert = db.prepare_cached(
        "INSERT INTO thalweg_units (number, id, checksum, body) VALUES (?, ?, ?, ?)",
    )?;
    SqlTable::with(db, name, |table| {
        for (number, Push { unit, delay, .. }) in (last - count + 1..).zip(units) {
            insert.execute(params![number, unit.id, checksum_of(unit), unit.body])?;
            table.change(number, Some(State::pushed(now_ms, *delay)))?;
        }
        table.wake_claimants()
    })
}

macro_rules! runs {
    ($clauses:literal) => {
        concat!(
            "SELECT first, stage, due_ms, attempts, fence, last FROM thalweg_unit_states WHERE ",
            $clauses
        )
    };
}

impl UnitTable for SqlTable<'_> {
    type Error = Fault;

    fn first(&mut self, stage: Stage, due_ms: i64, limit: usize) -> Result<Vec<(i64, State)>> {
        let sql = runs!("feed = ? AND stage = ? AND due_ms <= ? ORDER BY due_ms, first");
        self.list(sql, [self.feed, stage as i64, due_ms], 0, limit)
    }

    fn dead_after(&mut self, after: i64, limit: usize) -> Result<Vec<(i64, State)>> {
        let sql = runs!(
            "feed = ? AND stage = ? AND due_ms = 0
             AND first >= (SELECT ifnull(max(first), 0) FROM thalweg_unit_states WHERE first <= ?) ORDER BY first"
        );
        self.list(sql, [self.feed, Stage::Dead as i64, after], after, limit)
    }

    fn state(&mut self, number: i64) -> Result<Option<State>> {
        if let Some((_, state)) = self.unwritten.as_ref().filter(|(run, _)| run.contains(&number)) {
            return Ok(*state);
        }
        if self.known.as_ref().is_none_or(|(run, _)| !run.contains(&number)) {
            let mut find = self.db.prepare_cached(runs!(
                "first = (SELECT max(first) FROM thalweg_unit_states WHERE first <= ?) AND +feed = ?"
            ))?;
            let run = |row: &Row<'_>| {
                state_in(row).and_then(|(first, state)| {
                    Ok((first..row.get::<_, i64>(5)?.saturating_add(1), state))
                })
            };
            self.known = find.query_and_then([number, self.feed], run)?.next().transpose()?;
        }
        Ok(self.known.as_ref().filter(|(run, _)| run.contains(&number)).map(|(_, state)| *state))
    }

    fn unit(&mut self, number: i64) -> Result<(Unit, Option<Burial>)> {
        if self.ahead.front().is_none_or(|(next, ..)| *next != number) {
            let later = &self.listed[self.listed.partition_point(|&listed| listed <= number)..];
            let last =
                later.iter().zip(number + 1..).take_while(|(listed, next)| *listed == next).last();
            let sql = "SELECT number, id, body, checksum, reason, buried_at
                FROM thalweg_units WHERE number BETWEEN ? AND ?";
            let (mut statement, mut bytes) = (self.db.prepare_cached(sql)?, 0);
            let mut rows = statement.query([number, last.map_or(number, |(_, last)| last)])?;
            self.ahead.clear();
            while bytes < AHEAD_BYTES
                && let Some(row) = rows.next()?
            {
                let (unit, burial) = unit_in(row, 1)?;
                bytes += unit.body.len();
                self.ahead.push_back((row.get(0)?, unit, burial));
            }
        }
        let found = self.ahead.pop_front().filter(|(found, ..)| *found == number);
        found
            .map(|(_, unit, burial)| (unit, burial))
            .ok_or_else(|| Fault::damaged("a unit has no body"))
    }

    fn save(&mut self, number: i64, state: State, burial: Option<Burial>) -> Result<()> {
        if let Some(Burial { reason, at }) = burial {
            self.execute(
                "UPDATE thalweg_units SET reason = ?, buried_at = ? WHERE number = ?",
                params![reason, at, number],
            )?;
        }
        self.change(number, Some(state))
    }

    fn remove(&mut self, number: i64) -> Result<()> {
        self.change(number, None)
    }

    fn wake_claimants(&mut self) -> Result<()> {
        self.execute("UPDATE thalweg_meta SET feed_news = feed_news + 1", [])
    }
}
