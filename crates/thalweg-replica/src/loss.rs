//! What a change would delete, so that a person can be asked first.

use std::fmt;

use rusqlite::Connection;

use crate::error::Result;

/// How many scopes a message names.
const NAMED_SCOPES: usize = 5;

/// Rows that a replica has and would lose.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// How many.
    pub rows: u64,
    /// Their scopes, in order.
    pub scopes: Vec<String>,
}

impl Loss {
    /// The visible rows that `is_lost` picks by their table and scope.
    pub(crate) fn of(db: &Connection, is_lost: impl Fn(&str, &str) -> bool) -> Result<Self> {
        let mut loss = Self::default();
        let mut partitions = db.prepare(
            "SELECT id, table_name, scope FROM thalweg_partitions WHERE staged_for = '' ORDER BY scope",
        )?;
        let mut count =
            db.prepare("SELECT count(*) FROM thalweg_partition_rows WHERE partition_id = ?")?;
        let mut partitions = partitions.query([])?;
        while let Some(partition) = partitions.next()? {
            let (id, table, scope): (i64, String, String) = partition.try_into()?;
            if is_lost(&table, &scope)
                && let rows @ 1.. = count.query_one([id], |row| row.get::<_, i64>(0))?
            {
                loss.rows += rows as u64;
                loss.scopes.push(scope);
            }
        }
        Ok(loss)
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} row{}", self.rows, if self.rows == 1 { "" } else { "s" })?;
        for (index, scope) in self.scopes.iter().take(NAMED_SCOPES).enumerate() {
            write!(f, "{} {scope:?}", if index == 0 { " of" } else { "," })?;
        }
        match self.scopes.len().saturating_sub(NAMED_SCOPES) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
