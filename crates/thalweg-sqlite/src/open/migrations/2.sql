-- From format 1 to format 2.

-- How many events forced trims have taken from a consumer, and the offset of the last of them.
ALTER TABLE thalweg_consumers ADD missed         INTEGER NOT NULL DEFAULT 0;
ALTER TABLE thalweg_consumers ADD missed_through INTEGER NOT NULL DEFAULT 0;
