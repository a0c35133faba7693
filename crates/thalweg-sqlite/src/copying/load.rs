use rusqlite::{Connection, Params, params};
use thalweg_dump::{Error, Record};
use thalweg_feed::engine::{Content, State};
use thalweg_log::engine::EventRef;

use super::Failed;
use crate::{
    error::{Fault, Result},
    log::{self, Appender},
    queue,
    rows::block::Packer,
};

pub(super) struct Loader<'db> {
    db: &'db Connection,
    appender: Appender<'db>,
    /// The head and its time, which may be past the last event kept.
    end: [i64; 2],
    rows: Packer<'db>,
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
        Ok(Self { db, appender: Appender::new(db, 0)?, end: [0; 2], rows: Packer::new(db, 0) })
    }

    pub(super) fn add(&mut self, record: Record) -> Result<()> {
        match record {
            Record::Head { tag, head, created_at, trims, last_unit } => {
                self.end = [head, created_at];
                let sql = "UPDATE thalweg_meta SET tag = ?, trims = ?, last_unit = ?";
                self.execute(sql, [tag.0, trims, last_unit])
            }
            Record::Stream { name, floor, floor_tag } => self.execute(
                "INSERT INTO thalweg_streams (name, floor, floor_trim, floor_tag)
                 VALUES (?, ?, ?, ?)",
                params![name, floor.offset, floor.trim, floor_tag.map(|tag| tag.0)],
            ),
            Record::Event(event, tag) => {
                self.appender.resume_at(event.offset, event.created_at, tag)?;
                self.appender.push(EventRef::from(&event))
            }
            Record::Key { key, offsets, used_at } => self.execute(
                "INSERT INTO thalweg_idempotency VALUES (?, ?, ?, ?)",
                params![key, offsets.start, offsets.end - offsets.start, used_at],
            ),
            Record::Consumer(record) => log::put_consumer(self.db, &record),
            Record::Partition { table, scope, revision } => {
                self.rows.finish(true)?;
                self.rows.partition += 1;
                let sql = "INSERT INTO thalweg_partitions VALUES (?, ?, ?, ?)";
                self.execute(sql, params![self.rows.partition, table, scope, revision])
            }
            Record::Row { key, value } => self.rows.push(&key, Some(&value)),
            Record::Feed { name, is_paused } => self.execute(
                "INSERT INTO thalweg_feeds (name, is_paused) VALUES (?, ?)",
                (name, is_paused),
            ),
            Record::Unit { feed, number, state, content } => {
                let State { stage, due_ms, attempts, fence, priority, has_key } = state;
                let Content { unit, key, unique_key, parent, burial } = content;
                let (reason, at) = burial.map(|burial| (burial.reason, burial.at)).unzip();
                let checksum = queue::checksum_of(&unit);
                self.execute(
                    "INSERT INTO thalweg_units SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, id FROM thalweg_feeds WHERE name = ?",
                    params![number, unit.id, reason, at, checksum, unit.body, key, unique_key, parent, feed],
                )?;
                self.execute(
                    "INSERT INTO thalweg_unit_states
                     SELECT ?1, ?1, id, ?, ?, ?, ?, ?, ? FROM thalweg_feeds WHERE name = ?",
                    params![number, stage as u8, due_ms, attempts, fence, priority, has_key, feed],
                )
            }
            _ => Err(Fault::other("the dump holds what this engine cannot store")),
        }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.appender.flush()?;
        self.rows.finish(true)?;
        self.execute(
            "UPDATE thalweg_meta SET head = ?, created_at = ?, feed_news = feed_news + 1",
            self.end,
        )
    }

    fn execute(&self, sql: &str, arguments: impl Params) -> Result<()> {
        Ok(self.db.prepare_cached(sql)?.execute(arguments).map(drop)?)
    }
}
