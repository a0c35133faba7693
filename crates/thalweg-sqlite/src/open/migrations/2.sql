-- From format 1 to format 2.

-- How many events forced trims have taken from a consumer, and the offset of the last of them.
ALTER TABLE thalweg_consumers ADD missed         INTEGER NOT NULL DEFAULT 0;
ALTER TABLE thalweg_consumers ADD missed_through INTEGER NOT NULL DEFAULT 0;

ALTER TABLE thalweg_feeds ADD is_paused INTEGER NOT NULL DEFAULT 0;

ALTER TABLE thalweg_unit_states ADD priority INTEGER NOT NULL DEFAULT 0;
ALTER TABLE thalweg_unit_states ADD has_key  INTEGER NOT NULL DEFAULT 0;

ALTER TABLE thalweg_units ADD key        TEXT;
ALTER TABLE thalweg_units ADD unique_key TEXT;
ALTER TABLE thalweg_units ADD parent     INTEGER;
ALTER TABLE thalweg_units ADD key_feed   INTEGER; -- Its feed, for these two. Format 1 did not fill it in.
CREATE INDEX thalweg_units_by_key ON thalweg_units (key_feed, key) WHERE key IS NOT NULL;
CREATE INDEX thalweg_units_by_unique_key ON thalweg_units (key_feed, unique_key) WHERE unique_key IS NOT NULL;

-- Who may read a consumer, and until which Unix millisecond.
ALTER TABLE thalweg_consumers ADD holder     TEXT;
ALTER TABLE thalweg_consumers ADD held_until INTEGER;

-- The highest sequence that each feed has had from each sender, so that a push can be repeated.
CREATE TABLE thalweg_senders (
    feed     TEXT NOT NULL,
    sender   TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    PRIMARY KEY (feed, sender)
) STRICT, WITHOUT ROWID;

-- For applications: a row becomes an event, and is deleted. It has no constraint, so that it cannot fail their
-- transactions. Its columns will not change.
CREATE TABLE thalweg_outbox (
    id      INTEGER PRIMARY KEY,
    stream  TEXT,
    payload TEXT, -- JSON.
    key     TEXT,
    error   TEXT  -- Why it was set aside.
);
CREATE INDEX thalweg_outbox_waiting ON thalweg_outbox (id) WHERE error IS NULL;

-- These are filled in after this script. The first three are of the row's other columns, but for the format.
ALTER TABLE thalweg_meta        ADD checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE thalweg_streams     ADD checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE thalweg_unit_states ADD checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE thalweg_partitions  ADD checksum INTEGER NOT NULL DEFAULT 0; -- `Checksum` of its rows.
