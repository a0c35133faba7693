use thalweg_dump::{Error, Record, Sink};
use thalweg_log::{
    Tag,
    engine::{ConsumerRecord, Floor},
};
use thalweg_store::Checksum;
use tokio_postgres::Row;

use crate::{
    error::Result,
    log::{consumer_in, event_in},
    queue::{content_columns, content_in, state_columns, state_in},
    session::Session,
};

type Section = (&'static str, fn(&Row) -> Result<Record>);

const SECTIONS: [Section; 8] = [
    (
        "SELECT tag, head, created_at, trims, last_value - (NOT is_called)::int
         FROM thalweg.meta, thalweg.head(), thalweg.unit_numbers",
        |row| {
            let (tag, head, created_at) = (Tag(row.get(0)), row.get(1), row.get(2));
            Ok(Record::Head { tag, head, created_at, trims: row.get(3), last_unit: row.get(4) })
        },
    ),
    ("SELECT name, floor, floor_trim, floor_tag FROM thalweg.streams ORDER BY name", |row| {
        let floor = Floor { offset: row.get(1), trim: row.get(2) };
        Ok(Record::Stream { name: row.get(0), floor, floor_tag: row.get::<_, Option<i64>>(3).map(Tag) })
    }),
    ("SELECT position, stream, payload, created_at, key, parent, tag FROM thalweg.events ORDER BY position", |row| {
        Ok(Record::Event(event_in(row).at(row.get(0), row.get(3)), Tag(row.get(6))))
    }),
    ("SELECT key, first, first + events, used_at FROM thalweg.idempotency ORDER BY key", |row| {
        Ok(Record::Key { key: row.get(0), offsets: row.get(1)..row.get(2), used_at: row.get(3) })
    }),
    ("SELECT * FROM thalweg.consumers ORDER BY name", |row| {
        Ok(Record::Consumer(ConsumerRecord { hold: None, ..consumer_in(row)? }))
    }),
    (
        // A partition's own line has a revision, and comes first since no key is empty.
        "SELECT line.* FROM thalweg.partitions, LATERAL (
            SELECT table_name AS first, scope AS second, revision AS its_revision, checksum AS sum,
                '' COLLATE \"C\" AS place
            UNION ALL SELECT key, value, NULL, NULL, key FROM thalweg.partition_rows WHERE partition_id = id
         ) AS line WHERE revision > 0 ORDER BY table_name, scope, place",
        |row| {
            Ok(match row.get(2) {
                Some(revision) => {
                    Record::Partition { table: row.get(0), scope: row.get(1), revision, checksum: Checksum(row.get(3)) }
                }
                None => Record::Row { key: row.get(0), value: row.get(1) },
            })
        },
    ),
    ("SELECT name, is_paused FROM thalweg.feeds ORDER BY name", |row| {
        Ok(Record::Feed { name: row.get(0), is_paused: row.get(1) })
    }),
    (
        concat!("SELECT ", state_columns!(), ", feed, ", content_columns!(), " FROM thalweg.units ORDER BY number"),
        |row| {
            let (number, state) = state_in(row)?;
            Ok(Record::Unit { feed: row.get(7), number, state, content: content_in(row, 8) })
        },
    ),
];

pub(super) async fn dump(session: &mut Session<'_>, sink: &mut Sink) -> Result<(), Error> {
    for (sql, record_in) in SECTIONS {
        let mut rows = session.stream(sql).await?;
        while let Some(row) = session.next_row(&mut rows).await? {
            sink.push(record_in(&row)?).await?;
        }
    }
    Ok(())
}
