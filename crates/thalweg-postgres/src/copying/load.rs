use std::{collections::HashMap, mem::discriminant};

use thalweg_dump::{Error, Record};
use thalweg_feed::engine::Content;
use thalweg_log::{StorageErrorKind, engine::ConsumerRecord};

use crate::{
    error::{Fault, Result},
    session::Session,
    statement::{Statement, only, sql},
    waking,
};

pub(super) struct Loader<'db> {
    session: Session<'db>,
    ordinals: HashMap<String, i64>,
    /// The table and scope of the rows that are coming.
    partition: (String, String),
    last_unit: i64,
}

/// The columns of the records that match a pattern, each as an array.
macro_rules! columns {
    ($records:expr, $pattern:pat => $($column:ident: $value:expr),+) => {
        $(let mut $column = Vec::new();)+
        for record in $records {
            if let $pattern = record {
                $($column.push($value);)+
            }
        }
    };
}

impl<'db> Loader<'db> {
    pub(super) async fn new(mut session: Session<'db>) -> Result<Self, Error> {
        // In the order that writers take them.
        let lock = "LOCK thalweg.partitions, thalweg.head_lock, thalweg.consumers, thalweg.feeds IN EXCLUSIVE MODE";
        session.script(lock).await?;
        let is_used = "SELECT head > 0 OR EXISTS (SELECT FROM thalweg.partitions) OR EXISTS (SELECT FROM thalweg.feeds)
            OR EXISTS (SELECT FROM thalweg.consumers) OR EXISTS (SELECT FROM thalweg.idempotency)
            FROM thalweg.head()";
        let [is_used] = session.run([sql!(is_used)]).await?;
        if only(&is_used)?.get(0) {
            return Err(Error::NotEmpty);
        }
        Ok(Self { session, ordinals: HashMap::new(), partition: Default::default(), last_unit: 0 })
    }

    pub(super) async fn add(&mut self, records: &[Record]) -> Result<()> {
        for alike in records.chunk_by(|a, b| discriminant(a) == discriminant(b)) {
            let insert = self.insert(alike)?;
            self.session.run([insert]).await?;
        }
        Ok(())
    }

    pub(super) async fn finish(self) -> Result<()> {
        // Last, since a sequence is not rolled back.
        let number = sql!(
            "SELECT setval('thalweg.unit_numbers', greatest($1::bigint, 1), $1 > 0)",
            self.last_unit
        );
        let notice = waking::log_notice(self.session.db);
        self.session.finish_and([number], Some(notice)).await.map(drop)
    }

    /// One statement for records of one sort.
    fn insert<'r>(&mut self, alike: &'r [Record]) -> Result<Statement<'r>> {
        Ok(match &alike[alike.len() - 1] {
            Record::Head { tag, head, created_at, trims, last_unit } => {
                self.last_unit = *last_unit;
                sql!(
                    "UPDATE thalweg.meta SET trim_head = $1, trim_created_at = $2, tag = $3, trims = $4",
                    head,
                    created_at,
                    tag.0,
                    trims,
                )
            }
            Record::Stream { .. } => {
                columns!(alike, Record::Stream { name, floor, floor_tag } =>
                    names: name, floors: floor.offset, trims: floor.trim, tags: floor_tag.map(|tag| tag.0));
                sql!(
                    "INSERT INTO thalweg.streams (name, floor, floor_trim, floor_tag)
                     SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[])",
                    names,
                    floors,
                    trims,
                    tags,
                )
            }
            Record::Event(..) => {
                columns!(alike, Record::Event(event, tag) =>
                    offsets: event.offset, ordinals: self.next_ordinal(&event.stream), times: event.created_at,
                    tags: tag.0, parents: event.parent, streams: &event.stream, keys: &event.key, payloads: &event.payload);
                sql!(
                    "INSERT INTO thalweg.events SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[],
                        $4::bigint[], $5::bigint[], $6::text[], $7::text[], $8::bytea[])",
                    offsets, ordinals, times, tags, parents, streams, keys, payloads,
                )
            }
            Record::Key { .. } => {
                columns!(alike, Record::Key { key, offsets, used_at } =>
                    keys: key, firsts: offsets.start, counts: offsets.end - offsets.start, times: used_at);
                sql!(
                    "INSERT INTO thalweg.idempotency
                     SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[])",
                    keys,
                    firsts,
                    counts,
                    times,
                )
            }
            Record::Consumer(_) => {
                columns!(alike, Record::Consumer(ConsumerRecord { name, pattern, cursor, pinned, missed, .. }) =>
                    names: name, patterns: pattern.as_str(), offsets: cursor.offset, trims: cursor.trims_before, pins: pinned,
                    losses: missed.events, last_losses: missed.through);
                sql!(
                    "INSERT INTO thalweg.consumers
                     SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::boolean[],
                         $6::bigint[], $7::bigint[])",
                    names, patterns, offsets, trims, pins, losses, last_losses,
                )
            }
            Record::Partition { table, scope, .. } => {
                self.partition = (table.clone(), scope.clone());
                columns!(alike, Record::Partition { table, scope, revision, checksum } =>
                    tables: table, scopes: scope, revisions: revision, checksums: checksum.0);
                sql!(
                    "INSERT INTO thalweg.partitions (table_name, scope, revision, checksum)
                     SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[])",
                    tables,
                    scopes,
                    revisions,
                    checksums,
                )
            }
            Record::Row { .. } => {
                columns!(alike, Record::Row { key, value } => keys: key, values: value);
                sql!(
                    "INSERT INTO thalweg.partition_rows
                     SELECT (SELECT id FROM thalweg.partitions WHERE table_name = $1 AND scope = $2), *
                     FROM unnest($3::text[], $4::text[])",
                    self.partition.0.clone(), self.partition.1.clone(), keys, values,
                )
            }
            Record::Feed { .. } => {
                columns!(alike, Record::Feed { name, is_paused } => names: name, pauses: is_paused);
                sql!(
                    "INSERT INTO thalweg.feeds SELECT * FROM unnest($1::text[], $2::boolean[])",
                    names,
                    pauses
                )
            }
            Record::Unit { .. } => {
                columns!(alike, Record::Unit { feed, number, state, content: Content { unit, key, unique_key, parent, burial } } =>
                    numbers: number, dues: state.due_ms, attempts: i64::from(state.attempts), fences: state.fence,
                    stages: state.stage as i16, feeds: feed, ids: &unit.id, reasons: burial.as_ref().map(|burial| &burial.reason),
                    times: burial.as_ref().map(|burial| burial.at), bodies: &unit.body, priorities: state.priority,
                    keys: key, unique_keys: unique_key, parents: parent);
                sql!(
                    "INSERT INTO thalweg.units SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[],
                        $4::bigint[], $5::smallint[], $6::text[], $7::text[], $8::text[], $9::bigint[], $10::bytea[],
                        $11::smallint[], $12::text[], $13::text[], $14::bigint[])",
                    numbers, dues, attempts, fences, stages, feeds, ids, reasons, times, bodies,
                    priorities, keys, unique_keys, parents,
                )
            }
            _ => {
                let cause = "the dump holds what this engine cannot store";
                return Err(Fault::new(StorageErrorKind::Other, cause));
            }
        })
    }

    fn next_ordinal(&mut self, stream: &str) -> i64 {
        *self.ordinals.entry(stream.to_owned()).and_modify(|ordinal| *ordinal += 1).or_insert(1)
    }
}
