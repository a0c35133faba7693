use thalweg_log::{ConsumerChange, ConsumerInfo, Cursor, Pattern, engine::ConsumerRecord};
use tokio_postgres::Row;

use crate::{
    error::{Fault, Result},
    session::{Db, only, sql},
    text,
};

/// Reads a row of `thalweg.consumers`.
pub(crate) fn consumer_in(row: &Row) -> Result<ConsumerRecord> {
    Ok(ConsumerRecord {
        name: row.get(0),
        pattern: Pattern::new(row.get::<_, &str>(1)).map_err(Fault::damaged)?,
        cursor: Cursor::new(row.get(2), row.get(3)),
        pinned: row.get(4),
    })
}

pub(crate) async fn consumers(db: &Db, names: &Pattern) -> Result<Vec<ConsumerInfo>> {
    let ((from, end), mut session) = (text::range(names), db.read().await?);
    let select = sql!(
        "SELECT * FROM thalweg.consumers WHERE name >= $1 AND name < $2 ORDER BY name",
        from,
        end
    );
    let [rows] = session.run([select]).await?;
    let records = rows.iter().map(consumer_in).collect::<Result<Vec<_>>>()?;

    let (froms, ends): (Vec<_>, Vec<_>) =
        records.iter().map(|record| text::range(&record.pattern)).unzip();
    let offsets: Vec<_> = records.iter().map(|record| record.cursor.offset).collect();
    let lags = sql!(
        "SELECT (
            SELECT coalesce(sum(newest.ordinal - seen.ordinal), 0)::bigint
            FROM thalweg.streams AS s, thalweg.standing(s, $4) AS newest, thalweg.standing(s, through) AS seen
            WHERE name >= least AND name < beyond)
         FROM unnest($1::text[], $2::text[], $3::bigint[]) AS consumer (least, beyond, through)",
        froms, ends, offsets, i64::MAX,
    );
    let [lags] = session.finish([lags]).await?;
    Ok(records
        .into_iter()
        .zip(lags)
        .map(|(record, lag)| record.with_lag(lag.get::<_, i64>(0) as u64))
        .collect())
}

pub(crate) async fn update_consumer(db: &Db, name: &str, change: &ConsumerChange) -> Result<()> {
    let (key, mut session) = (text::bound(name), db.write().await?);
    // The first lock keeps a trim from missing a pin. The second stands for a row that may not exist.
    let lock = sql!(
        "SELECT pg_advisory_xact_lock_shared(hashtext($1), 0), pg_advisory_xact_lock(hashtext($1), hashtext($2) | 1)",
        &db.schema,
        &key,
    );
    let find = sql!("SELECT * FROM thalweg.consumers WHERE name = $1", &key);
    let [_, meta, found] = session
        .run([lock, sql!("SELECT head, trims FROM thalweg.head, thalweg.meta"), find])
        .await?;
    let (meta, stored) = (only(&meta)?, found.first().map(consumer_in).transpose()?);
    let write = match ConsumerRecord::apply(name, stored.clone(), change, meta.get(0), meta.get(1))?
    {
        // Writing nothing saves the sync.
        record if record == stored => return session.finish([]).await.map(drop),
        Some(ConsumerRecord { pattern, cursor, pinned, .. }) => sql!(
            "INSERT INTO thalweg.consumers VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (name) DO UPDATE SET position = $3, trims_before = $4, pinned = $5",
            name,
            String::from(pattern),
            cursor.offset,
            cursor.trims_before,
            pinned,
        ),
        None => sql!("DELETE FROM thalweg.consumers WHERE name = $1", name),
    };
    session.finish([write]).await.map(drop)
}
