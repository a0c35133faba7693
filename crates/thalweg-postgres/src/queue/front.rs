//! Where each line of a feed begins.
//!
//! Every unit that is claimed or finished leaves a dead entry at the front of the index. While any snapshot in
//! the database is older, such as that of `pg_dump`, nothing can clear those, and a claim that began at the start
//! would pass them all. So a process remembers where it last found the first unit. One that has been put before
//! that place since was written by a transaction that it had not seen, and is found by that.

use std::{
    collections::HashMap,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use thalweg_feed::engine::{Stage, TIMED};

use super::keys;
use crate::{
    error::Result,
    session::Session,
    statement::{Statement, only, sql},
};

/// What is remembered is forgotten again, since transactions' ids can be used twice after a failover. Within
/// these bounds, it lasts long enough that looks from the start take a hundredth of the time.
pub(super) const SHORTEST_MEMORY: Duration = Duration::from_secs(5);
const LONGEST_MEMORY: Duration = Duration::from_secs(30);
const MEMORY_FACTOR: u32 = 100;

/// The first unit of each line. It is at or after the place where the first was in the snapshot `$2`, or else was
/// `written` since: by a transaction that is newer than that snapshot, or that was still running in it.
///
/// `feed || '/'` is what the index of writers has, so that the planner cannot mistake one index for the other.
const LOOK: &str = "
    WITH written AS MATERIALIZED (
        SELECT stage, due_ms, number FROM thalweg.units WHERE feed || '/' = $1 || '/'
            AND written_by >= pg_snapshot_xmax($2::pg_snapshot) AND written_by < pg_snapshot_xmax(pg_current_snapshot())
        UNION ALL
        SELECT unit.* FROM pg_snapshot_xip($2::pg_snapshot) AS unseen, LATERAL (
            SELECT stage, due_ms, number FROM thalweg.units WHERE feed || '/' = $1 || '/' AND written_by = unseen
            OFFSET 0) AS unit)
    SELECT least(
        (SELECT min(ARRAY[due_ms, number]) FROM written WHERE stage = which AND due_ms BETWEEN earliest AND latest),
        (SELECT ARRAY[due_ms, number] FROM thalweg.units
         WHERE feed = $1 AND stage = which AND (due_ms, number) >= (first_due, first_number) AND due_ms <= latest
         ORDER BY due_ms, number LIMIT 1)
    ), pg_current_snapshot()::text
    FROM unnest($3::smallint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[])
        AS line (which, earliest, latest, first_due, first_number)";

/// A stretch of the index that claims take units from.
#[derive(Clone)]
pub(super) struct Line {
    pub(super) stage: Stage,
    pub(super) due_ms: RangeInclusive<i64>,
    /// The due time and number of its first unit at the last look, unless it was empty.
    pub(super) first: Option<(i64, i64)>,
}

#[derive(Clone)]
struct Front {
    lines: Vec<Line>,
    /// The snapshot in which they were so.
    seen: Option<String>,
    good_until: Instant,
}

impl Front {
    fn at_the_start() -> Self {
        // Ready units have three lines, so that one of high priority does not put the rest back to the start.
        let ready = [i64::MIN..=-1, 0..=0, 1..=i64::MAX].map(|due_ms| (Stage::Ready, due_ms));
        let others =
            TIMED.into_iter().chain([Stage::Suspect]).map(|stage| (stage, i64::MIN..=i64::MAX));
        let line = |(stage, due_ms): (_, RangeInclusive<i64>)| Line {
            stage,
            first: Some((*due_ms.start(), 0)),
            due_ms,
        };
        Self {
            lines: ready.into_iter().chain(others).map(line).collect(),
            seen: None,
            good_until: Instant::now(),
        }
    }

    fn ask<'a>(&self, feed: &'a str) -> Statement<'a> {
        let columns = self.lines.iter().map(|Line { stage, due_ms, first }| {
            let (first_due, first_number) = first.unzip();
            (*stage as i16, *due_ms.start(), *due_ms.end(), first_due, first_number)
        });
        let (stages, earliest, latest, dues, numbers): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            columns.collect();
        sql!(LOOK, feed, self.seen.clone(), stages, earliest, latest, dues, numbers)
    }
}

/// By feed.
#[derive(Default)]
pub(crate) struct Fronts(Mutex<HashMap<String, Front>>);

impl Fronts {
    pub(crate) fn forget(&self) {
        self.0.lock().clear();
    }

    /// The lines of `feed` that have a unit, in the order of the index. `before` goes out first, in the same
    /// round trip, and its answer comes with them.
    pub(super) async fn look(
        &self,
        session: &mut Session<'_>,
        feed: &str,
        before: Statement<'_>,
    ) -> Result<(Vec<tokio_postgres::Row>, Vec<Line>)> {
        let began = Instant::now();
        let known = self.0.lock().get(feed).filter(|front| began < front.good_until).cloned();
        let mut front = known.unwrap_or_else(Front::at_the_start);
        let [answer, rows] = session.run([before, front.ask(feed)]).await?;
        if front.seen.is_none() {
            front.good_until = Instant::now()
                + (began.elapsed() * MEMORY_FACTOR).clamp(SHORTEST_MEMORY, LONGEST_MEMORY);
            session.run([keys::sweep(feed)]).await?;
            self.0.lock().retain(|_, front| began < front.good_until);
        }
        front.seen = only(&rows)?.get(1);
        for (line, row) in front.lines.iter_mut().zip(&rows) {
            line.first = row.get::<_, Option<Vec<i64>>>(0).map(|first| (first[0], first[1]));
        }
        let lines = front.lines.iter().filter(|line| line.first.is_some()).cloned().collect();
        // If claims overlap, either one's is right for its own snapshot.
        self.0.lock().insert(feed.to_owned(), front);
        Ok((answer, lines))
    }
}
