//! The other calls on the queue, each as a transaction: fetch and lock, let `thalweg_feed::engine` decide, write.

use std::convert::Infallible;

use thalweg_feed::{
    DeadLetter, DeadLetters, Depth, Selection, Ticket, UnitInfo, Verdict,
    engine::{self, Content, MAX_ANSWER_BYTES, MAX_LISTED, Stage},
};
use tokio_postgres::Row;

use super::{
    keys,
    table::{Fetched, content_columns, content_in, locked_units, state_columns},
};
use crate::{
    db::Db,
    error::Result,
    statement::{Statement, only, sql},
    waking,
};

const DEAD: i16 = Stage::Dead as i16;

/// It gives a row if so.
pub(super) fn is_paused(feed: &str) -> Statement<'_> {
    sql!("SELECT FROM thalweg.feeds WHERE name = $1 AND is_paused", feed)
}

/// Locks the units with these numbers, and lets `decide` change them. Only those that are `leaving` may be
/// taken out of the line of their key.
async fn change<T>(
    db: &Db,
    feed: &str,
    numbers: &[i64],
    leaving: Vec<i64>,
    decide: impl FnOnce(&mut Fetched, i64) -> Result<T, Infallible>,
) -> Result<T> {
    // The feed is hidden from the planner, which could otherwise go through all its units.
    let lock = sql!(
        concat!(
            "SELECT ",
            state_columns!(),
            " FROM thalweg.units
         WHERE number = ANY($1) AND feed || '' = $2 ORDER BY number FOR UPDATE"
        ),
        numbers,
        feed,
    );
    let now = sql!("SELECT thalweg.now_ms($1)", db.clock());
    let mut session = db.write().await?;
    let [keys, rows, now] = session.run([keys::lock_of_units(feed, leaving), lock, now]).await?;
    let mut table = Fetched::of(&rows)?;
    let mut firsts = keys::locked(&keys);
    firsts.retain(|&(_, number)| table.is_first(number));
    let Ok(answer) = decide(&mut table, only(&now)?.get(0));
    table.store(session, feed, &firsts, Vec::new()).await.map(|_| answer)
}

pub(super) async fn settle(
    db: &Db,
    feed: String,
    verdicts: &[(Ticket, Verdict)],
) -> Result<Vec<Ticket>> {
    let number = |(ticket, _): &(Ticket, Verdict)| ticket.number;
    let numbers: Vec<_> = verdicts.iter().map(number).collect();
    let leaving =
        verdicts.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Done | Verdict::Skip(_)));
    let decide = |table: &mut Fetched, now_ms| engine::settle(table, verdicts, now_ms);
    change(db, &feed, &numbers, leaving.map(number).collect(), decide).await
}

pub(super) async fn cancel(db: &Db, feed: String, numbers: &[i64]) -> Result<u64> {
    change(db, &feed, numbers, numbers.to_vec(), |table, _| engine::cancel(table, numbers)).await
}

pub(super) async fn set_paused(db: &Db, feed: &str, is_paused: bool) -> Result<()> {
    let set = sql!(
        "INSERT INTO thalweg.feeds VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET is_paused = $2",
        feed,
        is_paused,
    );
    db.write().await?.finish_and([set], Some(waking::feed_notice(db))).await.map(drop)
}

pub(super) async fn inspect(db: &Db, feed: String, which: Selection) -> Result<Vec<UnitInfo>> {
    let mut session = db.read().await?;
    let [now] = session.run([sql!("SELECT thalweg.now_ms($1)", db.clock())]).await?;
    let now_ms = only(&now)?.get(0);
    let select = match which {
        Selection::Number(number) => sql!(
            concat!(
                "SELECT ",
                state_columns!(),
                ", ",
                content_columns!(),
                " FROM thalweg.units
             WHERE number = ANY(ARRAY[$1::bigint]) AND feed || '' = $2 ORDER BY number"
            ),
            number,
            &feed,
        ),
        Selection::First(limit, status) => {
            let stages = engine::stages_of(status, now_ms);
            let (stages, earliest, latest): (Vec<_>, Vec<_>, Vec<_>) = stages
                .map(|(stage, due_ms)| (stage as i16, *due_ms.start(), *due_ms.end()))
                .collect();
            sql!(
                concat!("SELECT ", state_columns!(), ", ", content_columns!(), "
                 FROM unnest($2::smallint[], $3::bigint[], $4::bigint[]) AS wanted (which, earliest, latest), LATERAL (
                    SELECT *, sum(octet_length(body)) OVER (ORDER BY due_ms, number) - octet_length(body) AS before
                    FROM thalweg.units WHERE feed = $1 AND stage = which AND due_ms BETWEEN earliest AND latest
                    ORDER BY due_ms, number LIMIT $5
                 ) AS sized WHERE before < $6"),
                &feed, stages, earliest, latest, limit.min(MAX_LISTED) as i64, MAX_ANSWER_BYTES as i64,
            )
        }
    };
    let [rows] = session.finish([select]).await?;
    let mut table = Fetched::of(&rows)?;
    table.contents = rows.iter().map(|row| (row.get(0), content_in(row, 7))).collect();
    let Ok(units) = engine::inspect(&mut table, which, now_ms);
    Ok(units)
}

pub(super) async fn depth(db: &Db, feed: String) -> Result<Depth> {
    let count = sql!(
        "SELECT stage, count(*), count(*) FILTER (WHERE due_ms <= (SELECT thalweg.now_ms($1)))
         FROM thalweg.units WHERE feed = $2 GROUP BY stage",
        db.clock(),
        &feed,
    );
    let [counts, paused] = db.read().await?.finish([count, is_paused(&feed)]).await?;
    let Ok(depth) = engine::depth(0, !paused.is_empty(), |stage, due_ms| {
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
        concat!(
            "SELECT number, attempts, ",
            content_columns!(),
            " FROM (
            SELECT *, sum(octet_length(body)) OVER (ORDER BY number) - octet_length(body) AS before
            FROM thalweg.units WHERE feed = $1 AND stage = $2 AND due_ms = 0 AND number > $3
            ORDER BY number LIMIT $4
         ) AS sized WHERE before < $5"
        ),
        feed,
        DEAD,
        after,
        limit.min(MAX_LISTED) as i64,
        MAX_ANSWER_BYTES as i64,
    );
    let [rows] = db.read().await?.finish([select]).await?;
    let letter = |row: &Row| {
        let Content { unit, key, burial, .. } = content_in(row, 2);
        let burial = burial.unwrap_or_default();
        let attempts = row.get::<_, i64>(1) as u32;
        let mut letter = DeadLetter::new(row.get(0), unit, burial.reason, attempts, burial.at);
        letter.key = key;
        letter
    };
    Ok(rows.iter().map(letter).collect())
}

fn numbers_of(which: &DeadLetters) -> Option<&[i64]> {
    match which {
        DeadLetters::All => None,
        DeadLetters::Numbered(numbers) => Some(numbers),
    }
}

pub(super) async fn redrive(db: &Db, feed: String, which: &DeadLetters) -> Result<u64> {
    // Stage 0 is `Ready`.
    let redrive = sql!(
        "WITH changed AS (
            UPDATE thalweg.units SET stage = 0, due_ms = -priority::bigint, attempts = 0, written_by = DEFAULT
            WHERE feed = $1 AND stage = $2 AND ($3::bigint[] IS NULL OR number = ANY($3)) RETURNING 1)
         SELECT count(*) FROM changed",
        feed,
        DEAD,
        numbers_of(which),
    );
    let [count] = db.write().await?.finish_and([redrive], Some(waking::feed_notice(db))).await?;
    Ok(only(&count)?.get::<_, i64>(0) as u64)
}

pub(super) async fn purge(db: &Db, feed: String, which: &DeadLetters) -> Result<u64> {
    let mut session = db.write().await?;
    let find = sql!(
        "SELECT number FROM thalweg.units WHERE feed = $1 AND stage = $2 AND ($3::bigint[] IS NULL OR number = ANY($3))",
        &feed,
        DEAD,
        numbers_of(which),
    );
    let [found] = session.run([find]).await?;
    let numbers: Vec<i64> = found.iter().map(|row| row.get(0)).collect();
    let [keys] = session.run([keys::lock_of_units(&feed, numbers.clone())]).await?;
    let keys = keys::locked(&keys);
    let lock = sql!(
        "SELECT FROM thalweg.units WHERE number = ANY($1) ORDER BY number FOR UPDATE",
        numbers.clone()
    );
    let delete = sql!(
        concat!(
            "DELETE FROM thalweg.units WHERE stage + 0 = $2::smallint AND ",
            locked_units!(),
            " RETURNING 1"
        ),
        numbers,
        DEAD
    );
    let notice = Some(waking::feed_notice(db));
    let [_, deleted, _] =
        session.finish_and([lock, delete, keys::unblock_after(&feed, &keys)], notice).await?;
    Ok(deleted.len() as u64)
}
