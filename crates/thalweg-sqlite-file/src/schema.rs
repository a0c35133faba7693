//! Migrations and views.

use std::time::Instant;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use crate::{Error, Options, Progress, damaged, error::other, use_wal};

/// Brings a file from one format to the next, inside a transaction. It may tell how much of that is done.
pub type Migration = fn(&Connection, &Progress) -> Result<(), Error>;

/// One kind of file.
#[derive(Debug)]
pub struct Schema {
    /// The table by which it is known. Its one row has the column `format`.
    pub table: &'static str,
    /// In order. The first makes format 1 of nothing, with that table and its row.
    pub migrations: &'static [Migration],
}

impl Schema {
    fn latest(&self) -> i64 {
        self.migrations.len() as i64
    }

    /// The file's format, or 0 if it has none and may be given one.
    pub(crate) fn check(&self, db: &Connection, options: &Options) -> Result<i64, Error> {
        let tables = "SELECT count(*) > 0, total(name = ?) > 0 FROM sqlite_schema";
        let (has_tables, is_ours): (bool, bool) =
            db.query_one(tables, [self.table], |row| row.try_into())?;
        if !is_ours {
            return match (has_tables && !options.share, options.create) {
                (true, _) => Err(Error::Foreign),
                (false, false) => Err(Error::NotFound),
                (false, true) => Ok(0),
            };
        }
        let select = format!("SELECT format FROM {}", self.table);
        match db.query_one(&select, [], |row| row.get(0))? {
            found @ ..1 => Err(damaged(format_args!("it claims format {found}")).into()),
            found if found > self.latest() => {
                Err(Error::NewerFormat { found, supported: self.latest() })
            }
            found => Ok(found),
        }
    }

    /// Applies what a file of this `format` lacks.
    pub(crate) fn upgrade(
        &self,
        db: &Connection,
        format: i64,
        options: &Options,
    ) -> Result<(), Error> {
        let latest = self.latest();
        if db.is_readonly("main")? {
            if format < latest {
                return Err(other(format_args!(
                    "it has format {format}, and cannot be written to, which its upgrade to format \
                     {latest} needs; open a writable copy"
                ))
                .into());
            }
            return Ok(());
        }
        if format == latest && view_changes(db, options)?.is_empty() {
            return Ok(());
        }
        use_wal(db, Instant::now(), options.lock_timeout)?;
        let lock = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
        // Asked again under the lock, since two starts can race.
        let format = self.check(&lock, options)?;
        for migration in &self.migrations[format as usize..] {
            migration(&lock, &options.on_upgrade)?;
        }
        lock.execute(&format!("UPDATE {} SET format = ?", self.table), [latest])?;
        lock.execute_batch(&view_changes(&lock, options)?)?;
        Ok(lock.commit()?)
    }
}

/// The SQL that makes each missing view, and replaces each of ours that is out of date. A table or a
/// view that someone else has made under the name stays.
fn view_changes(db: &Connection, options: &Options) -> rusqlite::Result<String> {
    let mut changes = String::new();
    let mut find = db.prepare("SELECT sql FROM sqlite_schema WHERE name = ? COLLATE NOCASE")?;
    for (name, select) in &options.views {
        let quoted = format!("\"{}\"", name.replace('"', "\"\""));
        let opening = format!("CREATE VIEW {quoted} AS ");
        let create = format!("{opening}{}", select.trim_end());
        match find.query_row([name], |row| row.get::<_, String>(0)).optional()? {
            None => changes += &format!("{create};"),
            Some(found) if found == create => {}
            Some(found) if found.starts_with(&opening) && found.contains("thalweg_rows") => {
                changes += &format!("DROP VIEW {quoted}; {create};");
            }
            Some(_) => {}
        }
    }
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIGRATIONS: [Migration; 3] = [
        |db, _| {
            Ok(db.execute_batch(
                "CREATE TABLE thalweg_rows (format); INSERT INTO thalweg_rows VALUES (1)",
            )?)
        },
        |db, _| Ok(db.execute_batch("ALTER TABLE thalweg_rows ADD added DEFAULT 7")?),
        |_, _| Err(other("this one fails").into()),
    ];

    fn open(
        folder: &tempfile::TempDir,
        format: usize,
        views: &[(&str, &str)],
    ) -> Result<Connection, Error> {
        let schema = Schema { table: "thalweg_rows", migrations: &MIGRATIONS[..format] };
        let views = views.iter().map(|&(name, select)| (name.into(), select.into())).collect();
        let options = Options { views, ..Options::default() };
        crate::open(&folder.path().join("file.db"), &schema, &options).map(|(db, _)| db)
    }

    fn number(db: &Connection, select: &str) -> i64 {
        db.query_one(select, [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn migrations_apply_in_order_and_all_or_none() {
        let folder = tempfile::tempdir().unwrap();
        open(&folder, 1, &[]).unwrap();
        assert!(matches!(open(&folder, 3, &[]), Err(Error::Storage(_))));
        assert_eq!(number(&open(&folder, 1, &[]).unwrap(), "SELECT * FROM thalweg_rows"), 1);
        assert_eq!(
            number(&open(&folder, 2, &[]).unwrap(), "SELECT format + added FROM thalweg_rows"),
            9
        );
        assert!(matches!(
            open(&folder, 1, &[]),
            Err(Error::NewerFormat { found: 2, supported: 1 })
        ));
    }

    #[test]
    fn a_view_of_ours_is_replaced_and_one_of_someone_elses_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let db = open(&folder, 1, &[("ours", "SELECT 1 FROM thalweg_rows")]).unwrap();
        db.execute_batch("CREATE VIEW theirs AS SELECT 10 FROM thalweg_rows").unwrap();
        let views = ["ours", "theirs"].map(|name| (name, "SELECT 2 FROM thalweg_rows\n"));
        let db = open(&folder, 1, &views).unwrap();
        assert_eq!(
            [number(&db, "SELECT * FROM ours"), number(&db, "SELECT * FROM theirs")],
            [2, 10]
        );

        let changes = number(&db, "PRAGMA schema_version");
        assert_eq!(number(&open(&folder, 1, &views).unwrap(), "PRAGMA schema_version"), changes);
    }
}
