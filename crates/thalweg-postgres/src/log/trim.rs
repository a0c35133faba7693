use std::collections::HashMap;

use thalweg_log::{
    Trim, Trimmed,
    engine::{Due, Trimming},
};

use super::{consumer_in, consumers};
use crate::{
    db::Db,
    error::Result,
    session::Session,
    statement::{only, sql},
    text,
};

/// How many events one transaction removes. No consumer can move while it lasts, and no vacuum can reuse
/// their room.
const STEP_EVENTS: i64 = 100_000;

/// An offset that parts the events created before `$1` from the rest. Time never runs backwards along
/// the log, so a binary search finds it without an index on time.
const LAST_CREATED_BEFORE: &str = "
    WITH RECURSIVE search (low, high) AS (
        SELECT coalesce((SELECT min(position) - 1 FROM thalweg.events), $2), $2 + 1
        UNION ALL
        SELECT CASE WHEN is_young THEN low ELSE middle END, CASE WHEN is_young THEN middle ELSE high END
        FROM search, LATERAL (SELECT low + (high - low) / 2 AS middle) AS m, LATERAL (
            SELECT (SELECT created_at >= $1 FROM thalweg.events WHERE position <= middle
                    ORDER BY position DESC LIMIT 1) AS is_young) AS y
        WHERE high - low > 1)
    SELECT max(low) FROM search";

/// It does not take the head, so publishers go on meanwhile.
pub(crate) async fn trim(db: &Db, trim: &Trim) -> Result<Trimmed> {
    let through = db.persist(|| last_due(db, trim)).await?;
    let mut whole = Trimmed::default();
    loop {
        let report = db.persist(|| step(db, trim, through)).await?;
        whole.events += report.events;
        whole.held_by = report.held_by;
        for (consumer, events) in report.overtaken {
            *whole.overtaken.entry(consumer).or_default() += events;
        }
        if report.events < STEP_EVENTS as u64 {
            return Ok(whole);
        }
    }
}

/// The offset at which a trim that begins now ends.
async fn last_due(db: &Db, trim: &Trim) -> Result<i64> {
    let mut session = db.read().await?;
    let [now] = session
        .run([sql!("SELECT head, thalweg.now_ms($1) / 1000 FROM thalweg.head()", db.clock())])
        .await?;
    let (head, due): (i64, _) = (only(&now)?.get(0), Due::of(trim, only(&now)?.get(1)));
    let [old] = session.finish([sql!(LAST_CREATED_BEFORE, due.created_before, head)]).await?;
    Ok(due.through.min(only(&old)?.get(0)))
}

async fn step(db: &Db, trim: &Trim, through: i64) -> Result<Trimmed> {
    let mut session = db.write().await?;
    let [_, meta, records] = session
        .run([
            sql!("SELECT pg_advisory_xact_lock(hashtext($1), 0)", &db.schema),
            sql!("SELECT trims + 1 FROM thalweg.meta"),
            sql!("SELECT * FROM thalweg.consumers"),
        ])
        .await?;
    let this_trim: i64 = only(&meta)?.get(0);
    let mut trimming = Trimming::new(trim, records.iter().map(consumer_in).collect::<Result<_>>()?);

    let (from, end) = text::range(&trim.pattern);
    let last_due = sql!(
        "SELECT name, last FROM thalweg.streams AS s, thalweg.standing(s, $3)
         WHERE name >= $1 AND name < $2 AND name LIKE $4 AND ordinal > trimmed",
        from,
        end,
        through,
        text::like(&trim.pattern),
    );
    let [last_due] = session.run([last_due]).await?;

    let names: Vec<&str> = last_due.iter().map(|row| row.get(0)).collect();
    let limits: Vec<_> =
        last_due.iter().map(|row| trimming.limit(row.get(0), row.get(1))).collect();
    let (names, limits) = within_a_step(&mut session, names, limits).await?;
    let mut passed_streams = Vec::new();
    let mut passed_offsets = Vec::new();
    for (name, &through) in names.iter().zip(&limits) {
        for offset in trimming.passed(name, through) {
            passed_streams.push(name);
            passed_offsets.push(offset);
        }
    }
    // Asked first, since an ordinal is read from the events that are about to go.
    let passed = sql!(
        "SELECT name, through, ordinal FROM unnest($1::text[], $2::bigint[]) AS passed (name, through)
         JOIN thalweg.streams AS s USING (name), thalweg.standing(s, through)",
        passed_streams, passed_offsets,
    );
    // As a join, the deletion could be planned to walk the whole log for each stream.
    let remove = sql!(
        "WITH cut AS MATERIALIZED (
            SELECT name, floor, last, ordinal, tag, ordinal - trimmed AS events
            FROM unnest($1::text[], $2::bigint[]) AS due (name, through)
            JOIN thalweg.streams AS s USING (name), thalweg.standing(s, through) WHERE ordinal > trimmed
         ), gone AS (
            DELETE FROM thalweg.events WHERE ctid = ANY(ARRAY(
                SELECT event.ctid FROM cut, LATERAL (
                    SELECT ctid FROM thalweg.events WHERE stream = ANY(ARRAY[name]) AND position > floor AND position <= last
                    ORDER BY stream, position) AS event))
         ), floored AS (
            UPDATE thalweg.streams SET trimmed = ordinal, floor = last, floor_trim = $3, floor_tag = tag
            FROM cut WHERE streams.name = cut.name
         ), counted AS (
            UPDATE thalweg.meta SET trims = $3, (trim_head, trim_created_at) = (SELECT * FROM thalweg.head())
            WHERE EXISTS (SELECT FROM cut)
         ) SELECT name, last, ordinal, events FROM cut",
        &names, limits, this_trim,
    );
    let [passed, cuts] = session.run([passed, remove]).await?;

    let ordinals: HashMap<(&str, i64), i64> =
        passed.iter().map(|row| ((row.get(0), row.get(1)), row.get(2))).collect();
    for cut in &cuts {
        let name: &str = cut.get(0);
        let floor: i64 = cut.get(1);
        let unread =
            |offset| ordinals.get(&(name, offset)).map_or(0, |seen| cut.get::<_, i64>(2) - seen);
        let unread: Vec<_> = trimming.passed(name, floor).into_iter().map(unread).collect();
        trimming.cut(name, floor, cut.get::<_, i64>(3) as u64, &unread);
    }
    let (report, overtaken) = trimming.finish();
    for record in overtaken {
        session.run([consumers::put(record)]).await?;
    }
    session.finish([]).await?;
    Ok(report)
}

/// The first of these cuts, with the last made shorter, so that they remove at most [`STEP_EVENTS`].
async fn within_a_step(
    session: &mut Session<'_>,
    names: Vec<&str>,
    limits: Vec<i64>,
) -> Result<(Vec<String>, Vec<i64>)> {
    // `before` counts the events of the earlier cuts, so the one that does not fit ends at its event `$3 - before`.
    let select = sql!(
        "SELECT name, CASE WHEN before + events <= $3 THEN through ELSE (
            SELECT position FROM thalweg.events WHERE (stream, position) > (name, floor) AND stream <= name
            ORDER BY stream, position OFFSET $3 - before - 1 LIMIT 1) END
         FROM (
            SELECT *, (sum(events) OVER (ROWS UNBOUNDED PRECEDING) - events)::bigint AS before FROM (
                SELECT name, through, floor, ordinal - trimmed AS events
                FROM unnest($1::text[], $2::bigint[]) AS due (name, through)
                JOIN thalweg.streams AS s USING (name), thalweg.standing(s, through)) AS counted
         ) AS summed WHERE before < $3",
        names, limits, STEP_EVENTS,
    );
    let [cuts] = session.run([select]).await?;
    Ok(cuts.iter().map(|cut| (cut.get::<_, String>(0), cut.get::<_, i64>(1))).unzip())
}
