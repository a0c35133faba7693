//! One partition's rows, and the checksum that is kept up with them.

use std::sync::LazyLock;

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use thalweg_store::Checksum;

use crate::error::Result;

/// The owner of the partitions that readers see. No subscription's id is empty.
pub(crate) const VISIBLE: &str = "";

const INSERTED_AT_ONCE: usize = 32;

/// A row of `thalweg_partitions`.
pub(crate) struct Partition {
    id: i64,
    pub(crate) table: String,
    /// The subscription that it is staged for, or [`VISIBLE`].
    pub(crate) owner: String,
    pub(crate) scope: String,
    pub(crate) checksum: Checksum,
    /// Whether another program has changed its rows, or a check has found them damaged.
    pub(crate) is_suspect: bool,
}

impl Partition {
    pub(crate) fn select(
        db: &Connection,
        condition: &str,
        arguments: impl Params,
    ) -> Result<Vec<Self>> {
        let read = |row: &Row<'_>| {
            let (id, table, owner, scope, checksum, is_suspect) = row.try_into()?;
            Ok(Self { id, table, owner, scope, checksum: Checksum(checksum), is_suspect })
        };
        let sql = format!(
            "SELECT id, table_name, staged_for, scope, checksum, is_suspect FROM thalweg_partitions {condition}"
        );
        Ok(db.prepare_cached(&sql)?.query_map(arguments, read)?.collect::<Result<_, _>>()?)
    }

    pub(crate) fn find_or_create(
        db: &Connection,
        table: &str,
        owner: &str,
        scope: &str,
    ) -> Result<Self> {
        let (name, by_name) =
            ([table, owner, scope], "WHERE table_name = ? AND staged_for = ? AND scope = ?");
        if let Some(found) = Self::select(db, by_name, name)?.pop() {
            return Ok(found);
        }
        let sql = "INSERT INTO thalweg_partitions (table_name, staged_for, scope) VALUES (?, ?, ?)";
        let id = db.prepare_cached(sql)?.insert(name)?;
        // The id may be that of a partition which another program has deleted without its rows.
        execute(db, "DELETE FROM thalweg_partition_rows WHERE partition_id = ?", [id])?;
        let [table, owner, scope] = name.map(str::to_owned);
        Ok(Self { id, table, owner, scope, checksum: Checksum::default(), is_suspect: false })
    }

    /// Sets each row, or deletes it if it has no value.
    pub(crate) fn write<'r>(
        &mut self,
        db: &Connection,
        rows: impl Iterator<Item = (&'r str, Option<&'r str>)>,
    ) -> Result<()> {
        let rows = Vec::from_iter(rows);
        let appended = self.append(db, &rows)?;
        let mut insert =
            db.prepare_cached("INSERT OR IGNORE INTO thalweg_partition_rows VALUES (?, ?, ?)")?;
        let mut find = db.prepare_cached(
            "SELECT key, value FROM thalweg_partition_rows WHERE partition_id = ? AND key = ?",
        )?;
        let mut update = db.prepare_cached(
            "UPDATE thalweg_partition_rows SET value = ?3 WHERE partition_id = ?1 AND key = ?2",
        )?;
        let mut delete = db.prepare_cached(
            "DELETE FROM thalweg_partition_rows WHERE partition_id = ? AND key = ?",
        )?;
        for &(key, value) in &rows[appended..] {
            if let Some(value) = value {
                self.checksum += Checksum::of_row(key, value);
                // Most rows are new, and then cost one statement.
                if insert.execute(params![self.id, key, value])? == 1 {
                    continue;
                }
            }
            self.checksum -=
                find.query_row(params![self.id, key], checksum_of).optional()?.unwrap_or_default();
            match value {
                Some(value) => update.execute(params![self.id, key, value]),
                None => delete.execute(params![self.id, key]),
            }?;
        }
        self.save(db)
    }

    /// Inserts many rows to a statement, if all are new ones at the end, as in a bootstrap. That takes half the
    /// time. Returns how many of the first it has taken.
    fn append(&mut self, db: &Connection, rows: &[(&str, Option<&str>)]) -> Result<usize> {
        static INSERT: LazyLock<String> = LazyLock::new(|| {
            let values = ["(?1, ?, ?)"; INSERTED_AT_ONCE].join(", ");
            // With no statement to roll back, SQLite keeps no journal for it.
            format!("INSERT OR FAIL INTO thalweg_partition_rows VALUES {values}")
        });
        let has_later = "SELECT 1 FROM thalweg_partition_rows WHERE partition_id = ? AND key >= ?";
        if rows.len() < INSERTED_AT_ONCE
            || !rows.is_sorted_by(|earlier, later| earlier.0 < later.0)
            || rows.iter().any(|(_, value)| value.is_none())
            || db.prepare_cached(has_later)?.exists(params![self.id, rows[0].0])?
        {
            return Ok(0);
        }
        let mut insert = db.prepare_cached(&INSERT)?;
        insert.raw_bind_parameter(1, self.id)?;
        let (batches, rest) = rows.as_chunks::<INSERTED_AT_ONCE>();
        for batch in batches {
            for (&(key, value), parameter) in batch.iter().zip((2..).step_by(2)) {
                self.checksum += Checksum::of_row(key, value.unwrap_or_default());
                insert.raw_bind_parameter(parameter, key)?;
                insert.raw_bind_parameter(parameter + 1, value)?;
            }
            insert.raw_execute()?;
        }
        Ok(rows.len() - rest.len())
    }

    /// The checksum of the rows that it really has, from `first_key` on.
    pub(crate) fn count(&self, db: &Connection, first_key: &str) -> Result<Checksum> {
        self.sum(
            db,
            "SELECT key, value FROM thalweg_partition_rows WHERE partition_id = ? AND key >= ?",
            first_key,
        )
    }

    /// Deletes the rows before `key`, and returns whether there were any.
    pub(crate) fn delete_before(&mut self, db: &Connection, key: &str) -> Result<bool> {
        self.checksum -= self.count_before(db, key)?;
        let sql = "DELETE FROM thalweg_partition_rows WHERE partition_id = ? AND key < ?";
        let is_changed = db.prepare_cached(sql)?.execute(params![self.id, key])? > 0;
        if is_changed {
            self.save(db)?;
        }
        Ok(is_changed)
    }

    /// Takes over the rows of `other` before `key`, of which it must have none.
    pub(crate) fn copy_before(&mut self, db: &Connection, other: &Self, key: &str) -> Result<()> {
        self.checksum += other.count_before(db, key)?;
        let sql = "INSERT INTO thalweg_partition_rows
            SELECT ?, key, value FROM thalweg_partition_rows WHERE partition_id = ? AND key < ?";
        execute(db, sql, params![self.id, other.id, key])?;
        self.save(db)
    }

    pub(crate) fn save(&self, db: &Connection) -> Result<()> {
        let sql = "UPDATE thalweg_partitions SET checksum = ?, is_suspect = ? WHERE id = ?";
        execute(db, sql, params![self.checksum.0, self.is_suspect, self.id])
    }

    pub(crate) fn delete(&self, db: &Connection) -> Result<()> {
        execute(db, "DELETE FROM thalweg_partition_rows WHERE partition_id = ?", [self.id])?;
        execute(db, "DELETE FROM thalweg_partitions WHERE id = ?", [self.id])
    }

    fn count_before(&self, db: &Connection, key: &str) -> Result<Checksum> {
        self.sum(
            db,
            "SELECT key, value FROM thalweg_partition_rows WHERE partition_id = ? AND key < ?",
            key,
        )
    }

    fn sum(&self, db: &Connection, sql: &str, key: &str) -> Result<Checksum> {
        let mut statement = db.prepare_cached(sql)?;
        let mut rows = statement.query_map(params![self.id, key], checksum_of)?;
        rows.try_fold(Checksum::default(), |sum, row| Ok(sum + row?))
    }
}

/// What is not text counts as empty, so that damage makes a mismatch, which a pull mends.
fn checksum_of(row: &Row<'_>) -> rusqlite::Result<Checksum> {
    let text = |column| row.get_ref(column).map(|cell| cell.as_str().unwrap_or_default());
    Ok(Checksum::of_row(text(0)?, text(1)?))
}

pub(crate) fn execute(db: &Connection, sql: &str, arguments: impl Params) -> Result<()> {
    Ok(db.prepare_cached(sql)?.execute(arguments).map(drop)?)
}
