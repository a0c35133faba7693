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
