//! Each call on the queue as a transaction: fetch and lock, let `thalweg_feed::engine` decide, write.

use std::{collections::HashMap, convert::Infallible};

use thalweg_feed::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, Push, Ticket, Unit, Verdict,
    engine::{self, MAX_ANSWER_BYTES, MAX_MOVED, Stage, State, TIMED},
};
use tokio_postgres::Row;

use super::table::Fetched;
use crate::{
    error::Result,
    session::{Db, Session, only, sql},
    text,
    waking::{self, FEED_NEWS},
};

const DEAD: i16 = Stage::Dead as i16;

pub(super) async fn push(session: Session<'_>, feed: &str, units: &[Push]) -> Result<()> {
    if units.is_empty() {
        return session.finish([]).await.map(drop);
    }
    // As pushed at the time 0. The database adds its own.
    let columns = units.iter().map(|Push { unit, delay, .. }| {
        let State { stage, due_ms, .. } = State::pushed(0, *delay);
        (due_ms.min(i64::MAX / 2), stage as i16, &unit.id, &unit.body)
    });
    let (waits, stages, ids, bodies): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = columns.collect();
    let insert = sql!(
        "INSERT INTO thalweg.units (number, due_ms, attempts, fence, stage, feed, id, body)
         SELECT nextval('thalweg.unit_numbers'),
            CASE WHEN wait > 0 THEN wait + (SELECT thalweg.now_ms($1)) ELSE 0 END, 0, 0, stage, $2, id, body
         FROM unnest($3::bigint[], $4::smallint[], $5::text[], $6::bytea[]) AS new (wait, stage, id, body)",
        session.db.clock(), feed, waits, stages, ids, bodies,
    );
    let name = sql!("INSERT INTO thalweg.feeds VALUES ($1) ON CONFLICT DO NOTHING", feed);
    let notice = waking::feed_notice(session.db);
    session.finish_and([name, insert], Some(notice)).await.map(drop)
}

/// Locks as many units of each stage as a claim can move, passing over those that others have locked.
/// The first of each that is not yet due, or of which none is wanted, is only looked at.
const CANDIDATES: &str = "
    WITH clock AS MATERIALIZED (SELECT thalweg.now_ms($1) AS now),
    wanted AS MATERIALIZED (SELECT * FROM unnest($3::smallint[], $4::bigint[]) AS w (which, most)),
    found AS MATERIALIZED (
        SELECT unit.* FROM clock, wanted, LATERAL (
            SELECT number, stage, due_ms, attempts, fence, octet_length(body) FROM thalweg.units
            WHERE feed = $2 AND stage = which AND due_ms <= now
            ORDER BY due_ms, number LIMIT most FOR UPDATE SKIP LOCKED) AS unit
        UNION ALL
        SELECT unit.* FROM clock, wanted, LATERAL (
            SELECT number, stage, due_ms, attempts, fence, 0 FROM thalweg.units
            WHERE feed = $2 AND stage = which AND due_ms > CASE most WHEN 0 THEN -1 ELSE now END
            ORDER BY due_ms, number LIMIT 1) AS unit)
    SELECT found.*, now FROM clock LEFT JOIN found ON true";

pub(super) async fn claim(db: &Db, feed: String, claim: &Claim) -> Result<Claimed> {
    // If a busy claimant locked the lapsed units, an idle one would pass over them.
    let suspects = if claim.takes_lapsed() { 2 } else { 0 };
    let wanted = TIMED
        .map(|stage| (stage, MAX_MOVED))
        .into_iter()
        .chain([(Stage::Suspect, suspects), (Stage::Ready, claim.max)]);
    let (stages, counts): (Vec<_>, Vec<_>) =
        wanted.map(|(stage, most)| (stage as i16, text::signed(most))).unzip();
    let mut session = db.write().await?;
    // The news first, so that whatever the claim misses comes after it.
    let [news, rows] =
        session.run([sql!(FEED_NEWS), sql!(CANDIDATES, db.clock(), feed, stages, counts)]).await?;
    let now_ms = only(&rows)?.get(6);
    let units = || rows.iter().filter(|row| row.get::<_, Option<i64>>(0).is_some());
    let mut table = Fetched::of(units())?;
    let Ok(mut claimed) = engine::claim(&mut table, claim, now_ms);
    claimed.news = only(&news)?.get(0);

    // The table has no bodies, so their bound is kept here.
    let sizes: HashMap<i64, i32> = units().map(|row| (row.get(0), row.get(5))).collect();
    let mut bytes = 0;
    claimed.leases.retain(|lease| {
        let fits = bytes < MAX_ANSWER_BYTES;
        bytes += sizes[&lease.ticket.number] as usize;
        if !fits {
            table.leave_as_stored(lease.ticket.number);
        }
        fits
    });
    let numbers: Vec<_> = claimed.leases.iter().map(|lease| lease.ticket.number).collect();
    let bodies = table.store(session, numbers).await?;
    let mut units: HashMap<i64, Unit> =
        bodies.iter().map(|row| (row.get(0), unit_in(row))).collect();
    for lease in &mut claimed.leases {
        units.remove(&lease.ticket.number).into_iter().for_each(|unit| lease.unit = unit);
    }
    Ok(claimed)
}

fn unit_in(row: &Row) -> Unit {
    Unit { id: row.get(1), body: row.get(2) }
}

pub(super) async fn settle(
    db: &Db,
    feed: String,
    verdicts: &[(Ticket, Verdict)],
) -> Result<Vec<Ticket>> {
    let numbers: Vec<_> = verdicts.iter().map(|(ticket, _)| ticket.number).collect();
    // The feed is hidden from the planner, which could otherwise go through all its units.
    let lock = sql!(
        "SELECT number, stage, due_ms, attempts, fence FROM thalweg.units
         WHERE number = ANY($1) AND feed || '' = $2 ORDER BY number FOR UPDATE",
        numbers,
        feed,
    );
    let mut session = db.write().await?;
    let [rows, now] = session.run([lock, sql!("SELECT thalweg.now_ms($1)", db.clock())]).await?;
    let mut table = Fetched::of(&rows)?;
    let Ok(stale) = engine::settle(&mut table, verdicts, only(&now)?.get(0));
    table.store(session, Vec::new()).await.map(|_| stale)
}

pub(super) async fn depth(db: &Db, feed: String) -> Result<Depth> {
    let count = sql!(
        "SELECT stage, count(*), count(*) FILTER (WHERE due_ms <= (SELECT thalweg.now_ms($1)))
         FROM thalweg.units WHERE feed = $2 GROUP BY stage",
        db.clock(),
        feed,
    );
    let [counts] = db.read().await?.finish([count]).await?;
    let Ok(depth) = engine::depth(0, |stage, due_ms| {
        let counted = counts.iter().find(|row| row.get::<_, i16>(0) == stage as i16);
        Ok::<_, Infallible>(
            counted.map_or(0, |row| row.get::<_, i64>(if due_ms == 0 { 2 } else { 1 }) as u64),
        )
    });
    Ok(depth)
}

pub(super) async fn dead_letters(
    db: &Db,
    feed: String,
    after: i64,
    limit: usize,
) -> Result<Vec<DeadLetter>> {
    let select = sql!(
        "SELECT number, id, body, coalesce(reason, ''), attempts, coalesce(buried_at, 0) FROM (
            SELECT *, sum(octet_length(body)) OVER (ORDER BY number) - octet_length(body) AS before
            FROM thalweg.units WHERE feed = $1 AND stage = $2 AND due_ms = 0 AND number > $3
            ORDER BY number LIMIT $4
         ) AS sized WHERE before < $5",
        feed,
        DEAD,
        after,
        limit.min(engine::MAX_DEAD_LETTERS) as i64,
        MAX_ANSWER_BYTES as i64,
    );
    let [rows] = db.read().await?.finish([select]).await?;
    let letter = |row: &Row| {
        DeadLetter::new(
            row.get(0),
            unit_in(row),
            row.get(3),
            row.get::<_, i64>(4) as u32,
            row.get(5),
        )
    };
    Ok(rows.iter().map(letter).collect())
}

macro_rules! counting {
    ($change:literal) => {
        concat!(
            "WITH changed AS (", $change, " WHERE feed = $1 AND stage = $2
                AND ($3::bigint[] IS NULL OR number = ANY($3)) RETURNING 1) SELECT count(*) FROM changed"
        )
    };
}

/// Stage 0 is `Ready`.
pub(super) const REDRIVE: &str = counting!("UPDATE thalweg.units SET stage = 0, attempts = 0");
pub(super) const PURGE: &str = counting!("DELETE FROM thalweg.units");

pub(super) async fn take_dead_letters(
    db: &Db,
    change: &str,
    feed: String,
    which: &DeadLetters,
) -> Result<u64> {
    let numbers = match which {
        DeadLetters::All => None,
        DeadLetters::Numbered(numbers) => Some(numbers),
    };
    let change = [sql!(change, feed, DEAD, numbers)];
    let [count] = db.write().await?.finish_and(change, Some(waking::feed_notice(db))).await?;
    Ok(only(&count)?.get::<_, i64>(0) as u64)
}
