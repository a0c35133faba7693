//! One feed's units in SQL. The rules are in `thalweg_feed::engine`.
//!
//! Units are mostly pushed, claimed and settled in the order of their numbers, so one row holds the
//! state of a whole run of them. A batch then costs a few statements, whatever its size.

use std::{
    collections::VecDeque,
    ops::{Range, RangeInclusive},
};

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use thalweg_feed::{
    Unit,
    engine::{Burial, Content, Stage, State, UnitTable},
};

use super::run::{Run, run_columns};
use crate::{
    checksum,
    error::{Fault, Result},
    meta::Meta,
};

/// Bodies are read ahead up to this many bytes.
const AHEAD_BYTES: usize = 256 << 10;

pub(super) struct SqlTable<'db> {
    db: &'db Connection,
    /// Zero, which no unit has, if nothing was ever pushed to the feed.
    pub(super) feed: i64,
    is_paused: bool,
    /// A run that is yet to be written: its new state, or `None` if it is removed.
    unwritten: Option<(Range<i64>, Option<State>)>,
    /// The stored run that was last looked up.
    known: Option<Run>,
    /// The units that were last listed, and the bodies of some that follow the one last asked for.
    listed: Vec<i64>,
    ahead: VecDeque<(i64, Content)>,
}

pub(crate) fn checksum_of(unit: &Unit) -> i64 {
    checksum::of([], &[unit.id.as_bytes(), &unit.body])
}

/// Reads a unit's number, id, body, checksum, reason, time of burial, key, unique key and parent.
pub(crate) fn content_in(row: &Row<'_>) -> Result<Content> {
    let (number, id, body, stored, reason, at, key, unique_key, parent) =
        <(i64, _, _, _, Option<_>, _, _, _, _)>::try_from(row)?;
    let unit = Unit { id, body };
    checksum::verify(checksum_of(&unit), stored, format_args!("unit {number}"))?;
    let burial = reason.zip(at).map(|(reason, at)| Burial { reason, at });
    Ok(Content { unit, key, unique_key, parent, burial })
}

impl<'db> SqlTable<'db> {
    /// Runs `work` on a feed's table, and writes what it has left unwritten.
    pub(super) fn with<T>(
        db: &'db Connection,
        name: &str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut find =
            db.prepare_cached("SELECT id, is_paused FROM thalweg_feeds WHERE name = ?")?;
        let (feed, is_paused) =
            find.query_row([name], |row| row.try_into()).optional()?.unwrap_or_default();
        let mut table = Self {
            db,
            feed,
            is_paused,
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
            let Run { first, last, state, .. } = Run::read(run)?;
            let numbers = first.max(after.saturating_add(1))..=last;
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
        let (db, ends @ [first, last]) = (self.db, [run.start, run.end - 1]);
        self.known = None;
        if let Some(after) = Run::holding(db, last)?.filter(|other| other.last > last) {
            Run { first: last + 1, ..after }.insert(db)?;
        }
        if let Some(before) = Run::holding(db, first)?.filter(|other| other.first < first) {
            before.end_at(db, first - 1)?;
        }
        self.execute("DELETE FROM thalweg_unit_states WHERE first BETWEEN ? AND ?", ends)?;
        match state {
            Some(state) => Run { first, last, feed: self.feed, state }.insert(db),
            None => self.execute("DELETE FROM thalweg_units WHERE number BETWEEN ? AND ?", ends),
        }
    }

    fn execute(&self, sql: &str, arguments: impl Params) -> Result<()> {
        Ok(self.db.prepare_cached(sql)?.execute(arguments).map(drop)?)
    }
}

macro_rules! runs {
    ($clauses:literal) => {
        concat!("SELECT ", run_columns!(), " FROM thalweg_unit_states WHERE ", $clauses)
    };
}

impl UnitTable for SqlTable<'_> {
    type Error = Fault;

    fn first(
        &mut self,
        stage: Stage,
        due_ms: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, State)>> {
        let sql = runs!("feed = ? AND stage = ? AND due_ms BETWEEN ? AND ? ORDER BY due_ms, first");
        self.list(sql, [self.feed, stage as i64, *due_ms.start(), *due_ms.end()], 0, limit)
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
        if self.known.is_none_or(|run| !(run.first..=run.last).contains(&number)) {
            self.known = Run::holding(self.db, number)?;
        }
        Ok(self.known.filter(|run| run.feed == self.feed).map(|run| run.state))
    }

    fn content(&mut self, number: i64) -> Result<Content> {
        if self.ahead.front().is_none_or(|(next, ..)| *next != number) {
            let later = &self.listed[self.listed.partition_point(|&listed| listed <= number)..];
            let last =
                later.iter().zip(number + 1..).take_while(|(listed, next)| *listed == next).last();
            let sql =
                "SELECT number, id, body, checksum, reason, buried_at, key, unique_key, parent
                FROM thalweg_units WHERE number BETWEEN ? AND ?";
            let (mut statement, mut bytes) = (self.db.prepare_cached(sql)?, 0);
            let mut rows = statement.query([number, last.map_or(number, |(_, last)| last)])?;
            self.ahead.clear();
            while bytes < AHEAD_BYTES
                && let Some(row) = rows.next()?
            {
                let content = content_in(row)?;
                bytes += content.unit.body.len();
                self.ahead.push_back((row.get(0)?, content));
            }
        }
        let found = self.ahead.pop_front().filter(|(found, ..)| *found == number);
        found.map(|(_, content)| content).ok_or_else(|| Fault::damaged("a unit has no body"))
    }

    fn next_of_key(&mut self, number: i64) -> Result<Option<(i64, State)>> {
        // Units that were removed must not be found.
        self.flush()?;
        let sql = "SELECT number FROM thalweg_units
            WHERE key_feed = ?1 AND key = (SELECT key FROM thalweg_units WHERE number = ?2) AND number > ?2
            ORDER BY number LIMIT 1";
        let mut find = self.db.prepare_cached(sql)?;
        let Some(next) = find.query_row([self.feed, number], |row| row.get(0)).optional()? else {
            return Ok(None);
        };
        Ok(self.state(next)?.map(|state| (next, state)))
    }

    fn is_paused(&self) -> bool {
        self.is_paused
    }

    fn save(&mut self, number: i64, state: State, burial: Option<Burial>) -> Result<()> {
        if let Some(Burial { reason, at }) = burial {
            self.execute(
                "UPDATE thalweg_units SET reason = ?, buried_at = ?, key = iif(?, key, NULL) WHERE number = ?",
                params![reason, at, state.has_key, number],
            )?;
        }
        self.change(number, Some(state))
    }

    fn remove(&mut self, number: i64) -> Result<()> {
        self.change(number, None)
    }

    fn wake_claimants(&mut self) -> Result<()> {
        Meta::change(self.db, |meta| meta.feed_news += 1).map(drop)
    }
}
