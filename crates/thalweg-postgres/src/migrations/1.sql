-- Format 1. Names sort bytewise, and payloads and values are kept as they were given: jsonb would
-- reorder keys and rewrite numbers.

-- One row.
CREATE TABLE thalweg.meta (
    format bigint NOT NULL,
    tag    bigint NOT NULL, -- The log's own tag.
    trims  bigint NOT NULL DEFAULT 0
);

-- One row. Whoever appends locks it last and holds it to the commit, so offsets show in order. Those
-- of a sequence would not.
CREATE TABLE thalweg.head (
    head       bigint NOT NULL,
    created_at bigint NOT NULL -- The time of the newest event.
);
INSERT INTO thalweg.head VALUES (0, 0);

-- The time now, and not when the transaction began. Only tests give another.
CREATE FUNCTION thalweg.now_ms(given bigint) RETURNS bigint LANGUAGE sql VOLATILE
    RETURN coalesce(given, floor(date_part('epoch', clock_timestamp()) * 1000)::bigint);

-- Appending changes nothing here: a stream's end is read from its last event.
CREATE TABLE thalweg.streams (
    name       text COLLATE "C" PRIMARY KEY,
    trimmed    bigint NOT NULL DEFAULT 0, -- The ordinal of the last event that it lost,
    floor      bigint NOT NULL DEFAULT 0, -- that event's offset,
    floor_trim bigint NOT NULL DEFAULT 0, -- the trim that took it,
    floor_tag  bigint                     -- and its tag.
);
CREATE INDEX ON thalweg.streams (floor) WHERE floor > 0;

CREATE TABLE thalweg.events (
    position   bigint PRIMARY KEY, -- Its offset.
    ordinal    bigint NOT NULL,    -- Its place in its stream, so that counting is a subtraction.
    created_at bigint NOT NULL,
    tag        bigint NOT NULL,
    parent     bigint,
    stream     text COLLATE "C" NOT NULL,
    key        text,
    payload    bytea NOT NULL
);
CREATE INDEX ON thalweg.events (stream, position);

-- Where a stream stands at its last kept event up to an offset, or else at its floor.
CREATE FUNCTION thalweg.standing(stream thalweg.streams, through bigint)
RETURNS TABLE (last bigint, ordinal bigint, tag bigint) LANGUAGE sql STABLE AS $$
    SELECT coalesce(e.position, ($1).floor), coalesce(e.ordinal, ($1).trimmed),
           coalesce(e.tag, ($1).floor_tag)
    FROM (SELECT) AS once LEFT JOIN (
        SELECT position, ordinal, tag FROM thalweg.events AS e
        WHERE e.stream >= ($1).name AND (e.stream, position) <= (($1).name, $2)
        ORDER BY e.stream DESC, position DESC LIMIT 1
    ) AS e ON true
$$;

CREATE TABLE thalweg.idempotency (
    key     text COLLATE "C" PRIMARY KEY,
    first   bigint NOT NULL,
    events  bigint NOT NULL,
    used_at bigint NOT NULL
);
CREATE INDEX ON thalweg.idempotency (used_at);

CREATE TABLE thalweg.consumers (
    name         text COLLATE "C" PRIMARY KEY,
    pattern      text NOT NULL,
    position     bigint NOT NULL,
    trims_before bigint NOT NULL,
    pinned       boolean NOT NULL
);

-- One that was only ever expected has a row to lock, at revision 0.
CREATE TABLE thalweg.partitions (
    id         bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    revision   bigint NOT NULL,
    table_name text COLLATE "C" NOT NULL,
    scope      text COLLATE "C" NOT NULL,
    PRIMARY KEY (table_name, scope)
);

CREATE TABLE thalweg.partition_rows (
    partition_id bigint NOT NULL,
    key          text COLLATE "C" NOT NULL,
    value        text NOT NULL,
    PRIMARY KEY (partition_id, key)
);

-- For people and their SQL. Unlike the tables, its columns will not change.
CREATE VIEW thalweg.rows AS
SELECT table_name, scope, key, value
FROM thalweg.partitions JOIN thalweg.partition_rows ON partition_id = id;

CREATE TABLE thalweg.feeds (name text COLLATE "C" PRIMARY KEY);

-- Both are counted after the fact or out of order, and neither needs more.
CREATE SEQUENCE thalweg.feed_news;
CREATE SEQUENCE thalweg.unit_numbers;

-- Each claim leaves a dead row at the front of the index, so it is vacuumed by count and not by share.
CREATE TABLE thalweg.units (
    number    bigint PRIMARY KEY,
    due_ms    bigint NOT NULL,
    attempts  bigint NOT NULL,
    fence     bigint NOT NULL,
    stage     smallint NOT NULL, -- `thalweg_feed::engine::Stage`.
    feed      text COLLATE "C" NOT NULL,
    id        text NOT NULL,
    reason    text,   -- Why it was last buried,
    buried_at bigint, -- and when.
    body      bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX ON thalweg.units (feed, stage, due_ms, number);
