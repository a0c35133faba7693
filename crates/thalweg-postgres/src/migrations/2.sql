-- From format 1 to format 2.

-- How many events forced trims have taken from a consumer, and the offset of the last of them.
ALTER TABLE thalweg.consumers
    ADD missed         bigint NOT NULL DEFAULT 0,
    ADD missed_through bigint NOT NULL DEFAULT 0;
