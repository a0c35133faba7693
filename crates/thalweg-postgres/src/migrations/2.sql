-- From format 1 to format 2.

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
    ADD parent     bigint;
CREATE INDEX ON thalweg.units (feed, key, number) WHERE key IS NOT NULL;
CREATE INDEX ON thalweg.units (feed, unique_key, number) WHERE unique_key IS NOT NULL;

-- The highest sequence that each feed has had from each sender, so that a push can be repeated.
CREATE TABLE thalweg.senders (
    feed     text COLLATE "C",
    sender   text COLLATE "C",
    sequence bigint NOT NULL,
    PRIMARY KEY (feed, sender)
);

-- Always empty to others. Whoever changes the line of a key inserts it here, and deletes it before the commit.
-- A second insert waits until then. Advisory locks would do, but the server has room for only a few thousand.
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
