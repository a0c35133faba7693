use rusqlite::{Connection, Params, params};
use thalweg_dump::{Error, Record};
use thalweg_feed::engine::Content;
use thalweg_log::engine::EventRef;
use thalweg_store::Rows;

use super::Failed;
use crate::{
    error::{Fault, Result},
    log::{self, Appender, Stream},
    meta::Meta,
    queue::{self, Run},
    rows::Editor,
};

/// Rows are written once there is this much of them.
const ROWS_BYTES: usize = 256 << 10;

pub(super) struct Loader<'db> {
    db: &'db Connection,
    appender: Appender<'db>,
    /// The head and its time, which may be past the last event kept.
    end: [i64; 2],
    /// The last partition, and those of its rows that are yet to be written.
    partition: i64,
    rows: Rows,
}

impl<'db> Loader<'db> {
    pub(super) fn new(db: &'db Connection) -> Result<Self, Failed> {
        let is_used = "SELECT EXISTS (SELECT 1 FROM thalweg_streams) OR last_unit > 0
            OR EXISTS (SELECT 1 FROM thalweg_partitions)
            OR EXISTS (SELECT 1 FROM thalweg_consumers)
            OR EXISTS (SELECT 1 FROM thalweg_idempotency)
            FROM thalweg_meta";
        if db.query_one(is_used, [], |row| row.get(0))? {
            return Err(Error::NotEmpty.into());
        }
        Ok(Self {
            db,
            appender: Appender::new(db, 0, Default::default())?,
            end: [0; 2],
            partition: 0,
            rows: Rows::default(),
        })
    }

    pub(super) fn add(&mut self, record: Record) -> Result<()> {
        match record {
            Record::Head { tag, head, created_at, trims, last_unit } => {
                self.end = [head, created_at];
                Meta::change(self.db, |meta| *meta = Meta { tag, trims, last_unit, ..*meta })
                    .map(drop)
            }
            Record::Stream { name, floor, floor_tag } => {
                Stream::create(self.db, name, floor, floor_tag).map(drop)
            }
            Record::Event(event, tag) => {
                self.appender.resume_at(event.offset, event.created_at, tag)?;
                self.appender.push(EventRef::from(&event))
            }
            Record::Key { key, offsets, used_at } => self.execute(
                "INSERT INTO thalweg_idempotency VALUES (?, ?, ?, ?)",
                params![key, offsets.start, offsets.end - offsets.start, used_at],
            ),
            Record::Consumer(record) => log::put_consumer(self.db, &record),
            Record::Partition { table, scope, revision, checksum } => {
                self.write_rows()?;
                self.partition += 1;
                let sql = "INSERT INTO thalweg_partitions VALUES (?, ?, ?, ?, ?)";
                self.execute(sql, params![self.partition, table, scope, revision, checksum.0])
            }
            Record::Row { key, value } => {
                self.rows.push(&key, &value);
                if self.rows.bytes() < ROWS_BYTES { Ok(()) } else { self.write_rows() }
            }
            Record::Feed { name, is_paused } => self.execute(
                "INSERT INTO thalweg_feeds (name, is_paused) VALUES (?, ?)",
                (name, is_paused),
            ),
            Record::Unit { feed, number, state, content } => {
                let mut find =
                    self.db.prepare_cached("SELECT id FROM thalweg_feeds WHERE name = ?")?;
                let feed = find.query_one([feed], |row| row.get(0))?;
                let Content { unit, key, unique_key, parent, burial } = content;
                let (reason, at) = burial.map(|burial| (burial.reason, burial.at)).unzip();
                let checksum = queue::checksum_of(&unit);
                self.execute(
                    "INSERT INTO thalweg_units VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    params![
                        number, unit.id, reason, at, checksum, unit.body, key, unique_key, parent,
                        feed
                    ],
                )?;
                Run { first: number, last: number, feed, state }.insert(self.db)
            }
            _ => Err(Fault::other("the dump holds what this engine cannot store")),
        }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.appender.flush()?;
        self.write_rows()?;
        let [head, created_at] = self.end;
        Meta::change(self.db, |meta| {
            *meta = Meta { head, created_at, feed_news: meta.feed_news + 1, ..*meta }
        })
        .map(drop)
    }

    fn write_rows(&mut self) -> Result<()> {
        Editor::new(self.db, self.partition).apply_text(&std::mem::take(&mut self.rows))
    }

    fn execute(&self, sql: &str, arguments: impl Params) -> Result<()> {
        Ok(self.db.prepare_cached(sql)?.execute(arguments).map(drop)?)
    }
}
