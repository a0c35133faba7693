-- From format 1 to format 2.

-- `Checksum` of its rows, which is filled in after this script, and whether they may no longer have it.
ALTER TABLE thalweg_partitions ADD checksum   INTEGER NOT NULL DEFAULT 0;
ALTER TABLE thalweg_partitions ADD is_suspect INTEGER NOT NULL DEFAULT 0;

-- Thalweg's own connection runs no triggers, so these tell of other programs' changes.
CREATE TRIGGER thalweg_row_inserted AFTER INSERT ON thalweg_partition_rows BEGIN
    UPDATE thalweg_partitions SET is_suspect = 1 WHERE id = new.partition_id;
END;
CREATE TRIGGER thalweg_row_updated AFTER UPDATE ON thalweg_partition_rows BEGIN
    UPDATE thalweg_partitions SET is_suspect = 1 WHERE id IN (old.partition_id, new.partition_id);
END;
CREATE TRIGGER thalweg_row_deleted AFTER DELETE ON thalweg_partition_rows BEGIN
    UPDATE thalweg_partitions SET is_suspect = 1 WHERE id = old.partition_id;
END;

-- The id of the last write that the store is known to have taken. While it has that one, it has all before.
ALTER TABLE thalweg_replica ADD last_taken TEXT;

-- Every write that was made here and not dropped. See `writes.rs` for the states.
CREATE TABLE thalweg_writes (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    table_name TEXT NOT NULL,
    state      TEXT NOT NULL,
    rejection  TEXT,             -- `Rejection` as JSON.
    checksum   INTEGER NOT NULL, -- `Checksum` of `id` and `record`, as of a row.
    record     TEXT NOT NULL     -- `Write` as JSON.
);
CREATE INDEX thalweg_writes_by_state ON thalweg_writes (state, table_name);

-- The rows of the writes that are shown on top of the server's. A delete has no value.
CREATE TABLE thalweg_pending_rows (
    table_name TEXT NOT NULL,
    scope      TEXT NOT NULL,
    key        TEXT NOT NULL,
    write      INTEGER NOT NULL,
    value      TEXT,
    PRIMARY KEY (table_name, scope, key, write)
) WITHOUT ROWID;
CREATE INDEX thalweg_pending_rows_by_write ON thalweg_pending_rows (write);

-- For people and their SQL. Unlike the tables above, the columns of these two will not change.
CREATE VIEW thalweg_pending (table_name, scope, key, value, write) AS
SELECT table_name, scope, key, value, write FROM thalweg_pending_rows AS this
WHERE NOT EXISTS (
    SELECT 1 FROM thalweg_pending_rows AS later
    WHERE (later.table_name, later.scope, later.key) = (this.table_name, this.scope, this.key)
        AND later.write > this.write);

DROP VIEW IF EXISTS thalweg_rows;
CREATE VIEW thalweg_rows (table_name, scope, key, value) AS
SELECT table_name, scope, key, value
FROM thalweg_partitions AS part CROSS JOIN thalweg_partition_rows AS pulled ON partition_id = id
WHERE staged_for = '' AND (
    NOT EXISTS (SELECT 1 FROM thalweg_pending_rows) OR NOT EXISTS (
        SELECT 1 FROM thalweg_pending_rows AS own
        WHERE (own.table_name, own.scope, own.key) = (part.table_name, part.scope, pulled.key)))
UNION ALL
SELECT table_name, scope, key, value FROM thalweg_pending WHERE value IS NOT NULL;
