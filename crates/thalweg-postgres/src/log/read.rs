use thalweg_log::{
    Read,
    engine::{self, EventRef, Floor, PageBuilder},
};
use tokio_postgres::Row;

use super::marks;
use crate::{db::Db, error::Result, statement::sql, text};

/// Up to this many streams are read by index. More are picked out of a walk along the whole log.
const MAX_INDEXED_STREAMS: usize = 16;
/// The sizes of this many events may be summed to fill a page, so no page has more.
const MAX_EVENTS: usize = 10_000;

/// The candidates that fit in `$3` bytes and the one after, by which the page knows that it is full.
/// No other payload is fetched.
macro_rules! fitting {
    ($candidates:literal) => {
        concat!(
            "SELECT position, stream, payload, created_at, key, parent FROM (
                SELECT *, coalesce(sum(octet_length(payload) + octet_length(stream) + coalesce(octet_length(key), 0))
                    OVER (ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS before,
                    row_number() OVER (ORDER BY position) AS n
                FROM (", $candidates, " ORDER BY position LIMIT $2) AS candidates
            ) AS sized WHERE before <= $3 OR n <= 2 ORDER BY position"
        )
    };
}

const BY_INDEX: &str = fitting!(
    "SELECT e.* FROM unnest($4::text[]) AS name, LATERAL (
        SELECT * FROM thalweg.events WHERE (stream, position) > (name, $1) AND stream <= name
        ORDER BY stream, position LIMIT $2) AS e"
);
const BY_WALKING: &str = fitting!(
    "SELECT * FROM thalweg.events WHERE position > $1 AND stream LIKE $4
        AND NOT ($5 AND left(stream, 8) = 'thalweg/')"
);

pub(crate) async fn read(db: &Db, read: &Read) -> Result<PageBuilder> {
    let read = read.clone().max_events(read.max_events.clamp(1, MAX_EVENTS));
    let ((from, end), after) = (text::range(&read.pattern), engine::resolve(read.start, 0).offset);
    let mut session = db.read().await?;
    let [snapshot, streams, floors] = session
        .run([
            marks::ask(read.start.mark()),
            sql!(
                "SELECT name FROM thalweg.streams WHERE name >= $1 AND name < $2 ORDER BY name LIMIT $3",
                &from, &end, MAX_INDEXED_STREAMS as i64 + 1,
            ),
            sql!(
                "SELECT name, floor, floor_trim FROM thalweg.streams
                 WHERE floor > 0 AND floor > $1 AND name >= $2 AND name < $3",
                after, &from, &end,
            ),
        ])
        .await?;
    let snapshot = marks::snapshot(&snapshot)?;
    let cursor = snapshot.resolve(read.start)?;
    let floors = floors
        .iter()
        .map(|row| (row.get::<_, &str>(0), Floor { offset: row.get(1), trim: row.get(2) }));
    engine::check_floors(cursor, floors.filter(|(name, _)| read.selects(name)))?;

    let (count, bytes) = (read.max_events as i64 + 1, text::signed(read.max_bytes));
    let names: Vec<&str> =
        streams.iter().map(|row| row.get::<_, &str>(0)).filter(|name| read.selects(name)).collect();
    let walks = streams.len() > MAX_INDEXED_STREAMS || read.pattern.is_all();
    let select = match walks {
        true => {
            sql!(BY_WALKING, after, count, bytes, text::like(&read.pattern), read.skips_reserved)
        }
        false => sql!(BY_INDEX, after, count, bytes, names),
    };
    let [rows] = session.finish([select]).await?;
    let mut page = PageBuilder::new(&read, cursor, snapshot.head);
    _ = rows.iter().all(|row| page.push(row.get(0), row.get(3), event_in(row)));
    Ok(page)
}

/// Reads a row that begins with an event's offset, stream, payload, time, key and parent.
pub(crate) fn event_in(row: &Row) -> EventRef<'_> {
    EventRef { stream: row.get(1), payload: row.get(2), key: row.get(4), parent: row.get(5) }
}
