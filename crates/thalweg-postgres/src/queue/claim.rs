//! A claim: find the front of the feed, lock what can be moved, let `thalweg_feed::engine` decide, write.

use std::collections::HashMap;

use thalweg_feed::{
    Claim, Claimed,
    engine::{self, Content, MAX_ANSWER_BYTES, MAX_MOVED, Stage, TIMED},
};

use super::{
    calls::is_paused,
    front::Line,
    table::{Fetched, state_columns},
};
use crate::{
    db::Db,
    error::Result,
    statement::{Statement, only, sql},
    text,
    waking::FEED_NEWS,
};

/// Locks as many units of each stage as a claim can move, passing over those that others have locked.
/// The first of each that is not yet due, or of which none is wanted, is only looked at.
const CANDIDATES: &str = concat!(
    "
    WITH clock AS MATERIALIZED (SELECT thalweg.now_ms($1) AS now),
    wanted AS MATERIALIZED (SELECT * FROM unnest($3::smallint[], $4::bigint[]) AS w (which, most)),
    lines AS MATERIALIZED (
        SELECT * FROM unnest($5::smallint[], $6::bigint[], $7::bigint[], $8::bigint[])
            AS line (its_stage, first_due, first_number, latest)),
    found AS MATERIALIZED (
        SELECT unit.* FROM clock, wanted, LATERAL (
            SELECT locked.* FROM lines, LATERAL (
                SELECT ",
    state_columns!(),
    ", octet_length(body) FROM thalweg.units
                WHERE feed = $2 AND stage = its_stage
                    AND (due_ms, number) >= (first_due, first_number) AND due_ms <= least(now, latest)
                ORDER BY due_ms, number LIMIT most FOR UPDATE SKIP LOCKED) AS locked
            WHERE its_stage = which LIMIT most) AS unit
        UNION ALL
        SELECT unit.* FROM clock, wanted JOIN lines ON its_stage = which, LATERAL (
            SELECT ",
    state_columns!(),
    ", 0 FROM thalweg.units
            WHERE feed = $2 AND stage = which
                AND due_ms BETWEEN greatest(first_due, CASE most WHEN 0 THEN 0 ELSE now + 1 END) AND latest
            ORDER BY due_ms, number LIMIT 1) AS unit)
    SELECT found.*, now FROM clock LEFT JOIN found ON true"
);

fn candidates<'a>(db: &Db, feed: &'a str, claim: &Claim, lines: &[Line]) -> Statement<'a> {
    // If a busy claimant locked the lapsed units, an idle one would pass over them.
    let suspects = if claim.takes_lapsed() { 2 } else { 0 };
    let wanted = TIMED
        .map(|stage| (stage, MAX_MOVED))
        .into_iter()
        .chain([(Stage::Suspect, suspects), (Stage::Ready, claim.max)]);
    let (stages, counts): (Vec<_>, Vec<_>) =
        wanted.map(|(stage, most)| (stage as i16, text::signed(most))).unzip();
    let columns = lines.iter().map(|Line { stage, due_ms, first }| {
        let (first_due, first_number) = first.unzip();
        (*stage as i16, first_due, first_number, *due_ms.end())
    });
    let (of_stages, dues, numbers, latest): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = columns.collect();
    sql!(CANDIDATES, db.clock(), feed, stages, counts, of_stages, dues, numbers, latest)
}

pub(super) async fn claim(db: &Db, feed: String, claim: &Claim) -> Result<Claimed> {
    let mut session = db.write().await?;
    // The news first, so that whatever the claim misses comes after it.
    let (news, lines) = db.fronts.look(&mut session, &feed, sql!(FEED_NEWS)).await?;
    let [paused, rows] =
        session.run([is_paused(&feed), candidates(db, &feed, claim, &lines)]).await?;
    let now_ms = only(&rows)?.get(8);
    let units = || rows.iter().filter(|row| row.get::<_, Option<i64>>(0).is_some());
    let mut table = Fetched::of(units())?;
    table.is_paused = !paused.is_empty();
    let Ok(mut claimed) = engine::claim(&mut table, claim, now_ms);
    claimed.news = only(&news)?.get(0);

    // The table has no bodies, so their bound is kept here.
    let sizes: HashMap<i64, i32> = units().map(|row| (row.get(0), row.get(7))).collect();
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
    let mut contents = table.store(session, &feed, &[], numbers).await?;
    for lease in &mut claimed.leases {
        if let Some(Content { unit, key, parent, .. }) = contents.remove(&lease.ticket.number) {
            lease.unit = unit;
            lease.key = key;
            lease.parent = parent;
        }
    }
    Ok(claimed)
}
