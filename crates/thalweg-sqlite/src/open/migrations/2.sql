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

-- A block whose rows are all readings is packed: see `thalweg_wire::rows::Packed`. It has `digits` and a shape, its
-- `lines` are the list of its qualifiers, and its checksum is of the shape, the list and the digits.
ALTER TABLE thalweg_blocks ADD count             INTEGER;
ALTER TABLE thalweg_blocks ADD first_time        INTEGER;
ALTER TABLE thalweg_blocks ADD step              INTEGER;
ALTER TABLE thalweg_blocks ADD skipped           INTEGER;
ALTER TABLE thalweg_blocks ADD skipped_width     INTEGER;
ALTER TABLE thalweg_blocks ADD replicate         INTEGER;
ALTER TABLE thalweg_blocks ADD replicate_width   INTEGER;
ALTER TABLE thalweg_blocks ADD significand       INTEGER;
ALTER TABLE thalweg_blocks ADD significand_width INTEGER;
ALTER TABLE thalweg_blocks ADD exponent          INTEGER;
ALTER TABLE thalweg_blocks ADD exponent_width    INTEGER;
ALTER TABLE thalweg_blocks ADD pass              INTEGER;
ALTER TABLE thalweg_blocks ADD pass_width        INTEGER;
ALTER TABLE thalweg_blocks ADD qualifier         INTEGER;
ALTER TABLE thalweg_blocks ADD qualifier_width   INTEGER;
ALTER TABLE thalweg_blocks ADD digits            BLOB;

-- Each row of each block: a line, or the parts of a packed reading, with its time in microseconds since the year 1.
-- The list of zeros only counts the rows. Were this a UNION, a join on the views above it would read every partition.
CREATE VIEW thalweg_unpacked AS
SELECT partition_id, count IS NULL AS is_line, n.value AS line,
       62135596800000000 + first_time + step * (n.key + skipped + CASE skipped_width WHEN 0 THEN 0 ELSE
           CAST(hex(substr(digits, 1 + n.key * skipped_width, skipped_width)) AS INTEGER) END) AS micros,
       replicate + CASE replicate_width WHEN 0 THEN 0 ELSE
           CAST(hex(substr(digits, 1 + n.key * replicate_width + count * skipped_width,
               replicate_width)) AS INTEGER) END AS replicate,
       significand +
           CAST(hex(substr(digits, 1 + n.key * significand_width + count * (skipped_width + replicate_width),
               significand_width)) AS INTEGER) AS significand,
       exponent + CASE exponent_width WHEN 0 THEN 0 ELSE
           CAST(hex(substr(digits, 1 + n.key * exponent_width
               + count * (skipped_width + replicate_width + significand_width), exponent_width)) AS INTEGER) END AS exponent,
       pass + CASE pass_width WHEN 0 THEN 0 ELSE
           CAST(hex(substr(digits, 1 + n.key * pass_width + length(digits) - count * (pass_width + qualifier_width),
               pass_width)) AS INTEGER) END AS pass,
       CASE WHEN lines <> '' THEN json_extract('[null,' || substr(lines, 2), '$[' || (qualifier +
           CAST(hex(substr(digits, 1 + n.key * qualifier_width + length(digits) - count * qualifier_width,
               qualifier_width)) AS INTEGER)) || ']') END AS qualifier
FROM thalweg_blocks CROSS JOIN json_each(CASE WHEN count IS NULL
    THEN '["' || replace(replace(replace(replace(rtrim(lines, char(10)),
        '\', '\\'), '"', '\"'), char(9), '\t'), char(10), '","') || '"]'
    ELSE '[' || replace(hex(zeroblob(count - 1)), '00', '0,') || '0]' END) AS n;

-- SQLite prints 15 digits of a float rightly. In a longer number the point is put among its digits.
DROP VIEW IF EXISTS thalweg_rows;
CREATE VIEW thalweg_rows (table_name, scope, key, value) AS
SELECT table_name, scope,
       CASE WHEN is_line THEN substr(line, 1, instr(line, char(9)) - 1)
       ELSE strftime('%Y-%m-%dT%H:%M:%S', micros / 1000000 - 62135596800, 'unixepoch')
           || printf('.%06dZ', micros % 1000000) || CASE replicate WHEN 0 THEN '' ELSE printf('#%010d', replicate) END
       END,
       CASE WHEN is_line THEN substr(line, instr(line, char(9)) + 1)
       ELSE '[' || CASE
               WHEN exponent NOT BETWEEN -22 AND 0 THEN significand || 'e' || exponent
               WHEN abs(significand) < 1e15 THEN printf('%!.*f', max(1, -exponent), significand || 'e' || exponent)
               WHEN exponent = 0 THEN significand || 'e0'
               ELSE substr(printf('%0*d', 1 - exponent + (significand < 0), significand), exponent, -99)
                   || '.' || substr(printf('%0*d', -exponent, abs(significand)), exponent)
           END || ',' || pass || ifnull(',' || nullif(json_quote(qualifier), 'null'), '') || ']'
       END
FROM thalweg_partitions CROSS JOIN thalweg_unpacked ON partition_id = thalweg_partitions.id;
