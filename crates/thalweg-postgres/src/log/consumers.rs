use thalweg_log::{
    ConsumerChange, ConsumerInfo, Cursor, Error, Pattern,
    engine::{ConsumerRecord, Hold, Missed},
};
use tokio_postgres::Row;

use super::marks;
use crate::{
    db::Db,
    error::{Fault, Result},
    session::Session,
    statement::{Statement, only, sql},
    text,
};

/// Reads a row of `thalweg.consumers`.
pub(crate) fn consumer_in(row: &Row) -> Result<ConsumerRecord> {
    Ok(ConsumerRecord {
        name: row.get(0),
        pattern: Pattern::new(row.get::<_, &str>(1)).map_err(Fault::damaged)?,
        cursor: Cursor::new(row.get(2), row.get(3)),
        pinned: row.get(4),
        missed: Missed { events: row.get(5), through: row.get(6) },
        hold: row
            .get::<_, Option<String>>(7)
            .zip(row.get(8))
            .map(|(holder, until_ms)| Hold { holder, until_ms }),
    })
}

fn select(names: &Pattern) -> Statement<'static> {
    let (from, end) = text::range(names);
    sql!(
        "SELECT * FROM thalweg.consumers WHERE name >= $1 AND name < $2 AND name LIKE $3 ORDER BY name",
        from,
        end,
        text::like(names),
    )
}

pub(super) fn put(record: ConsumerRecord) -> Statement<'static> {
    let (holder, held_until) = record.hold.map(|hold| (hold.holder, hold.until_ms)).unzip();
    sql!(
        "INSERT INTO thalweg.consumers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (name)
         DO UPDATE SET position = $3, trims_before = $4, pinned = $5, missed = $6, missed_through = $7,
            holder = $8, held_until = $9",
        record.name,
        String::from(record.pattern),
        record.cursor.offset,
        record.cursor.trims_before,
        record.pinned,
        record.missed.events,
        record.missed.through,
        holder,
        held_until,
    )
}

pub(crate) async fn consumer_records(db: &Db, names: &Pattern) -> Result<Vec<ConsumerRecord>> {
    let [rows] = db.read().await?.finish([select(names)]).await?;
    rows.iter().map(consumer_in).collect()
}

pub(crate) async fn consumers(db: &Db, names: &Pattern) -> Result<Vec<ConsumerInfo>> {
    let mut session = db.read().await?;
    let [rows] = session.run([select(names)]).await?;
    let records = rows.iter().map(consumer_in).collect::<Result<Vec<_>>>()?;

    let (froms, ends): (Vec<_>, Vec<_>) =
        records.iter().map(|record| text::range(&record.pattern)).unzip();
    let likes: Vec<_> = records.iter().map(|record| text::like(&record.pattern)).collect();
    let offsets: Vec<_> = records.iter().map(|record| record.cursor.offset).collect();
    let trims: Vec<_> = records.iter().map(|record| record.cursor.trims_before).collect();
    let lags = sql!(
        "SELECT kept, overtaken
         FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::bigint[])
             WITH ORDINALITY AS consumer (least, beyond, shape, through, trims_before, n),
         LATERAL (
            SELECT coalesce(sum(newest.ordinal - seen.ordinal), 0)::bigint AS kept,
                count(*) FILTER (WHERE floor > through AND floor_trim > trims_before) AS overtaken
            FROM thalweg.streams AS s, thalweg.standing(s, $6) AS newest, thalweg.standing(s, through) AS seen
            WHERE name >= least AND name < beyond AND name LIKE shape) AS lag
         ORDER BY n",
        froms, ends, likes, offsets, trims, i64::MAX,
    );
    let [lags] = session.finish([lags]).await?;
    let with_lag = |(record, lag): (ConsumerRecord, Row)| {
        record.with_lag(lag.get::<_, i64>(0) as u64, lag.get::<_, i64>(1) as u64)
    };
    Ok(records.into_iter().zip(lags).map(with_lag).collect())
}

pub(crate) async fn update_consumer(db: &Db, name: &str, change: &ConsumerChange) -> Result<()> {
    let mut session = db.write().await?;
    match plan_consumer(&mut session, name, change).await?? {
        Some(write) => session.finish([write]).await.map(drop),
        // Writing nothing saves the sync.
        None => session.finish([]).await.map(drop),
    }
}

/// Locks a consumer, and gives the write that `change` needs, if any, or else why it is refused.
pub(crate) async fn plan_consumer(
    session: &mut Session<'_>,
    name: &str,
    change: &ConsumerChange,
) -> Result<Result<Option<Statement<'static>>, Error>> {
    let key = text::bound(name);
    // The first lock keeps a trim from missing a consumer. The second stands for a row that may not exist.
    let lock = sql!(
        "SELECT pg_advisory_xact_lock_shared(hashtext($1), 0), pg_advisory_xact_lock(hashtext($1), hashtext($2) | 1)",
        &session.db.schema,
        &key,
    );
    let find = sql!("SELECT * FROM thalweg.consumers WHERE name = $1", &key);
    let now = sql!("SELECT thalweg.now_ms($1)", session.db.clock());
    let [_, snapshot, found, now] =
        session.run([lock, marks::ask(change.mark()), find, now]).await?;
    let snapshot = marks::snapshot(&snapshot)?;
    let stored = found.first().map(consumer_in).transpose()?;
    let write = |record| match record {
        record if record == stored => None,
        Some(record) => Some(put(record)),
        None => Some(sql!("DELETE FROM thalweg.consumers WHERE name = $1", name.to_owned())),
    };
    Ok(ConsumerRecord::apply(name, stored.clone(), change, &snapshot, only(&now)?.get(0))
        .map(write))
}
