-- Format 1. Every name starts with `thalweg_`, so that an application can keep its own tables in
-- the same file. For the same reason the format is not kept in `user_version`.

-- One row.
CREATE TABLE thalweg_meta (
    format     INTEGER NOT NULL,
    tag        INTEGER NOT NULL,           -- The log's own tag.
    head       INTEGER NOT NULL DEFAULT 0, -- The head, unless the last chunk ends later.
    created_at INTEGER NOT NULL DEFAULT 0, -- The same for the time of the newest event.
    trims      INTEGER NOT NULL DEFAULT 0,
    last_unit  INTEGER NOT NULL DEFAULT 0, -- A row id would be given again once the feed was empty.
    feed_news  INTEGER NOT NULL DEFAULT 0  -- Rises when there may be more to claim.
);

-- Appending changes nothing here: a stream's end is read from its last chunk.
CREATE TABLE thalweg_streams (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    trimmed    INTEGER NOT NULL DEFAULT 0, -- How many events it has lost.
    floor      INTEGER NOT NULL DEFAULT 0, -- The offset of the last of them,
    floor_trim INTEGER NOT NULL DEFAULT 0, -- the trim that took it,
    floor_tag  INTEGER                     -- and its tag.
);
CREATE INDEX thalweg_streams_by_floor ON thalweg_streams (floor) WHERE floor > 0;

-- Up to 64 KiB of one stream's events from one transaction.
CREATE TABLE thalweg_chunks (
    first      INTEGER PRIMARY KEY,
    stream     INTEGER NOT NULL,
    last       INTEGER NOT NULL,
    span       INTEGER NOT NULL, -- The first offset of the span; only chunks of one span interleave.
    total      INTEGER NOT NULL, -- How many events the stream has had, up to `last`.
    created_at INTEGER NOT NULL,
    tag        INTEGER NOT NULL,
    size       INTEGER,          -- The length of `data` before LZ4, or NULL if it is not compressed.
    checksum   INTEGER NOT NULL, -- Of all the other columns.
    data       BLOB NOT NULL
);
-- An index ends with the row id, so this one is by stream and then offset.
CREATE INDEX thalweg_chunks_by_stream ON thalweg_chunks (stream);

CREATE TABLE thalweg_idempotency (
    key     TEXT PRIMARY KEY,
    first   INTEGER NOT NULL,
    events  INTEGER NOT NULL,
    used_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX thalweg_idempotency_by_age ON thalweg_idempotency (used_at);

CREATE TABLE thalweg_consumers (
    name         TEXT PRIMARY KEY,
    pattern      TEXT NOT NULL,
    position     INTEGER NOT NULL,
    trims_before INTEGER NOT NULL,
    pinned       INTEGER NOT NULL,
    checksum     INTEGER NOT NULL -- Of all the other columns.
) WITHOUT ROWID;

CREATE TABLE thalweg_partitions (
    id         INTEGER PRIMARY KEY,
    table_name TEXT NOT NULL,
    scope      TEXT NOT NULL,
    revision   INTEGER NOT NULL,
    UNIQUE (table_name, scope)
);

-- About a page of one partition's rows in the order of their keys, each as its key, a tab, its value
-- and a line feed. Neither a key nor compact JSON can hold those two.
CREATE TABLE thalweg_blocks (
    id           INTEGER PRIMARY KEY,
    partition_id INTEGER NOT NULL,
    last_key     TEXT NOT NULL,
    checksum     INTEGER NOT NULL, -- Of `lines`.
    lines        TEXT NOT NULL,
    UNIQUE (partition_id, last_key)
);

-- For people and their SQL. Unlike the tables above, its columns will not change.
CREATE VIEW thalweg_rows (table_name, scope, key, value) AS
SELECT table_name, scope,
       substr(line.value, 1, instr(line.value, char(9)) - 1),
       substr(line.value, instr(line.value, char(9)) + 1)
FROM thalweg_partitions CROSS JOIN thalweg_blocks ON partition_id = thalweg_partitions.id
CROSS JOIN json_each('["' || replace(replace(replace(replace(rtrim(lines, char(10)),
    '\', '\\'), '"', '\"'), char(9), '\t'), char(10), '","') || '"]') AS line;

CREATE TABLE thalweg_feeds (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE thalweg_units (
    number    INTEGER PRIMARY KEY,
    id        TEXT NOT NULL,
    reason    TEXT,    -- Why it was last buried,
    buried_at INTEGER, -- and when.
    checksum  INTEGER NOT NULL, -- Of `id` and `body`.
    body      BLOB NOT NULL
);

-- The state of each run of units that have consecutive numbers and are alike. It is apart from the
-- bodies, so that a claim or a renewal does not write a body again.
CREATE TABLE thalweg_unit_states (
    first    INTEGER PRIMARY KEY,
    last     INTEGER NOT NULL,
    feed     INTEGER NOT NULL,
    stage    INTEGER NOT NULL, -- `thalweg_feed::engine::Stage`.
    due_ms   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    fence    INTEGER NOT NULL
);
-- Whatever a claim wants is at the start of a range of this, however many units wait.
CREATE INDEX thalweg_unit_states_by_stage ON thalweg_unit_states (feed, stage, due_ms);
