-- Format 1.

CREATE TABLE thalweg_replica (format INTEGER NOT NULL);
INSERT INTO thalweg_replica VALUES (1);

CREATE TABLE thalweg_subscriptions (
    id         TEXT PRIMARY KEY,
    table_name TEXT NOT NULL,
    record     TEXT NOT NULL -- `thalweg_sync::Subscription` as JSON.
) WITHOUT ROWID;

-- A bootstrap fills partitions of its own. It ends by making them visible, which copies no row.
CREATE TABLE thalweg_partitions (
    id         INTEGER PRIMARY KEY,
    table_name TEXT NOT NULL,
    staged_for TEXT NOT NULL, -- A subscription, or '' for those that are visible.
    scope      TEXT NOT NULL,
    UNIQUE (table_name, staged_for, scope)
);

CREATE TABLE thalweg_partition_rows (
    partition_id INTEGER NOT NULL,
    key          TEXT NOT NULL,
    value        TEXT NOT NULL,
    PRIMARY KEY (partition_id, key)
) WITHOUT ROWID;

-- The change events of a commit whose end has not come yet.
CREATE TABLE thalweg_held_changes (
    position   INTEGER PRIMARY KEY,
    table_name TEXT NOT NULL,
    scope      TEXT NOT NULL,
    event      TEXT NOT NULL
);

-- For people and their SQL. Unlike the tables above, its columns will not change.
CREATE VIEW thalweg_rows (table_name, scope, key, value) AS
SELECT table_name, scope, key, value
FROM thalweg_partitions CROSS JOIN thalweg_partition_rows ON partition_id = id
WHERE staged_for = '';
