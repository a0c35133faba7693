-- From format 1 to format 2.

-- A row that every commit updates leaves a dead version each time, which all must pass while an old snapshot is
-- open. So the head is read from the last event, or from what the last trim noted, and its row is only locked.
ALTER TABLE thalweg.head RENAME TO head_lock;
-- Every table has a primary key, without which a publication would forbid changes to it.
ALTER TABLE thalweg.meta
    ADD PRIMARY KEY (tag),
    ADD trim_head       bigint NOT NULL DEFAULT 0,
    ADD trim_created_at bigint NOT NULL DEFAULT 0;
UPDATE thalweg.meta SET (trim_head, trim_created_at) = (SELECT head, created_at FROM thalweg.head_lock);
ALTER TABLE thalweg.head_lock DROP head, DROP created_at, ADD is_only boolean PRIMARY KEY DEFAULT true;

CREATE FUNCTION thalweg.head() RETURNS TABLE (head bigint, created_at bigint) LANGUAGE sql STABLE AS $$
    SELECT coalesce(position, trim_head), coalesce(created_at, trim_created_at)
    FROM thalweg.meta LEFT JOIN LATERAL (
        SELECT position, created_at FROM thalweg.events WHERE position > trim_head ORDER BY position DESC LIMIT 1
    ) AS last ON true
$$;

-- It is called outside any transaction of ours, so it has its own settings for the planner.
CREATE FUNCTION thalweg.notify_of_head(channel text) RETURNS void
LANGUAGE plpgsql SET enable_sort = off SET jit = off AS $$ BEGIN
    PERFORM pg_notify(channel, 'log ' || head) FROM thalweg.head();
END $$;

-- It stops at the floor, below which the index may be full of trimmed events. With a plain `=`, the planner
-- could take the primary key instead.
CREATE OR REPLACE FUNCTION thalweg.standing(stream thalweg.streams, through bigint)
RETURNS TABLE (last bigint, ordinal bigint, tag bigint) LANGUAGE sql STABLE AS $$
    SELECT coalesce(e.position, ($1).floor), coalesce(e.ordinal, ($1).trimmed),
           coalesce(e.tag, ($1).floor_tag)
    FROM (SELECT) AS once LEFT JOIN (
        SELECT position, ordinal, tag FROM thalweg.events AS e
        WHERE e.stream = ANY(ARRAY[($1).name]) AND position > ($1).floor AND position <= $2
        ORDER BY e.stream DESC, position DESC LIMIT 1
    ) AS e ON true
$$;

-- By default, trimmed events would have to be a fifth of the table before their room was used again.
ALTER TABLE thalweg.events SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000);

-- How many events forced trims have taken from a consumer, and the offset of the last of them.
ALTER TABLE thalweg.consumers
    ADD missed         bigint NOT NULL DEFAULT 0,
    ADD missed_through bigint NOT NULL DEFAULT 0;

-- Format 1 did not mark the view that it made as ours, which a view must be to be replaced.
DO $$ BEGIN
    IF pg_get_viewdef(to_regclass('thalweg.readings')) LIKE '%WHEN ''readings''::text THEN%' THEN
        COMMENT ON VIEW thalweg.readings IS 'Thalweg keeps this view as: in format 1';
    END IF;
END $$;

ALTER TABLE thalweg.feeds ADD is_paused boolean NOT NULL DEFAULT false;

ALTER TABLE thalweg.units
    ADD priority   smallint NOT NULL DEFAULT 0,
    ADD key        text COLLATE "C",
    ADD unique_key text COLLATE "C",
    ADD parent     bigint,
    ADD written_by xid8 NOT NULL DEFAULT '0'; -- The transaction that last moved it. See `queue/front.rs`.
ALTER TABLE thalweg.units ALTER written_by SET DEFAULT pg_current_xact_id();
CREATE INDEX ON thalweg.units ((feed || '/'), written_by);
CREATE INDEX ON thalweg.units (feed, key, number) WHERE key IS NOT NULL;
CREATE INDEX ON thalweg.units (feed, unique_key, number) WHERE unique_key IS NOT NULL;

-- The highest sequence that each feed has had from each sender, so that a push can be repeated.
CREATE TABLE thalweg.senders (
    feed     text COLLATE "C",
    sender   text COLLATE "C",
    sequence bigint NOT NULL,
    PRIMARY KEY (feed, sender)
);

-- Whoever changes the line of a key locks its row here, making it if need be. The rows mean nothing else, and
-- claims sweep them away. Advisory locks would do, but the server has room for only a few thousand.
CREATE TABLE thalweg.key_locks (
    feed text COLLATE "C",
    key  text COLLATE "C",
    PRIMARY KEY (feed, key)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

-- Who may read a consumer, and until which Unix millisecond.
ALTER TABLE thalweg.consumers ADD holder text, ADD held_until bigint;

-- For applications: a row becomes an event, and is deleted. It has no constraint, so that it cannot fail their
-- transactions. Its columns will not change.
CREATE TABLE thalweg.thalweg_outbox (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    stream   text,
    payload  text, -- JSON.
    key      text,
    error    text, -- Why it was set aside.
    position bigint GENERATED ALWAYS AS IDENTITY
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX ON thalweg.thalweg_outbox (position) WHERE error IS NULL;

-- A row takes its place as its transaction commits, and not when it is inserted. Only commits that overlap in
-- time can then show in either order.
CREATE FUNCTION thalweg.place_in_outbox() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$ BEGIN
    UPDATE thalweg.thalweg_outbox SET position = DEFAULT WHERE id = NEW.id;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER in_commit_order AFTER INSERT ON thalweg.thalweg_outbox
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION thalweg.place_in_outbox();

-- `Checksum` of its rows. It is filled in after this script.
ALTER TABLE thalweg.partitions ADD checksum bigint NOT NULL DEFAULT 0;
