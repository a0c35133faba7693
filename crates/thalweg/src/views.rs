//! The views `readings`, `series` and `versions`. They are defined here so that no engine need know what a reading is.

#[cfg(any(feature = "postgres", feature = "replica", feature = "sqlite"))]
pub(crate) const READINGS: &str = "readings";

/// Uses only what SQLite has had since 3.9, so that a system's own `sqlite3` can read it.
#[cfg(feature = "sqlite")]
pub(crate) const SQLITE_READINGS: &str = "
SELECT scope AS series,
       substr(key, 1, 27) AS time,
       CAST(substr(key, 29) AS INTEGER) AS replicate,
       json_extract(value, '$[0]') AS value,
       json_extract(value, '$[2]') AS qualifier,
       json_extract(value, '$[1]') AS pass
FROM thalweg_rows WHERE table_name = 'readings'";

/// The same on a replica, where a correction that the store has yet to make has 0 for its pass.
#[cfg(feature = "replica")]
pub(crate) const REPLICA_READINGS: &str = "
SELECT scope AS series,
       substr(key, 1, 27) AS time,
       CAST(substr(key, 29) AS INTEGER) AS replicate,
       json_extract(value, '$[0]') AS value,
       json_extract(value, '$[2]') AS qualifier,
       nullif(json_extract(value, '$[1]'), 0) AS pass,
       json_extract(value, '$[1]') = 0 AS pending
FROM thalweg_rows WHERE table_name = 'readings'";

/// Each cast is guarded, since the planner may try a condition on the rows of other tables too.
#[cfg(feature = "postgres")]
pub(crate) const POSTGRES_READINGS: &str = "
    SELECT scope AS series,
           CASE table_name WHEN 'readings' THEN substr(key, 1, 27)::timestamptz END AS time,
           CASE table_name WHEN 'readings' THEN ('0' || substr(key, 29))::bigint END AS replicate,
           CASE table_name WHEN 'readings' THEN (value::json ->> 0)::float8 END AS value,
           CASE table_name WHEN 'readings' THEN value::json ->> 2 END AS qualifier,
           CASE table_name WHEN 'readings' THEN (value::json ->> 1)::bigint END AS pass
    FROM thalweg.rows WHERE table_name = 'readings'";

#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub(crate) const SERIES: &str = "series";

#[cfg(feature = "sqlite")]
pub(crate) const SQLITE_SERIES: &str = "
SELECT key AS series,
       scope AS source,
       json_extract(value, '$.metadata.unit') AS unit,
       json_extract(value, '$.metadata.description') AS description,
       json_extract(value, '$.metadata.latitude') AS latitude,
       json_extract(value, '$.metadata.longitude') AS longitude,
       json_extract(value, '$.metadata.tags') AS tags,
       json_extract(value, '$.metadata.min') AS valid_min,
       json_extract(value, '$.metadata.max') AS valid_max,
       json_extract(value, '$.extent[0]') AS first_time,
       json_extract(value, '$.extent[1]') AS last_time,
       json_extract(value, '$.readings') AS readings
FROM thalweg_rows WHERE table_name = 'thalweg/series' AND json_extract(value, '$.moved_to') IS NULL";

#[cfg(feature = "postgres")]
pub(crate) const POSTGRES_SERIES: &str = "
    SELECT key AS series,
           scope AS source,
           record #>> '{metadata,unit}' AS unit,
           record #>> '{metadata,description}' AS description,
           (record #>> '{metadata,latitude}')::float8 AS latitude,
           (record #>> '{metadata,longitude}')::float8 AS longitude,
           record #> '{metadata,tags}' AS tags,
           (record #>> '{metadata,min}')::float8 AS valid_min,
           (record #>> '{metadata,max}')::float8 AS valid_max,
           (record #>> '{extent,0}')::timestamptz AS first_time,
           (record #>> '{extent,1}')::timestamptz AS last_time,
           (record ->> 'readings')::bigint AS readings
    FROM (SELECT key, scope, CASE table_name WHEN 'thalweg/series' THEN value::jsonb END AS record
          FROM thalweg.rows WHERE table_name = 'thalweg/series') AS records
    WHERE record ->> 'moved_to' IS NULL";

#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub(crate) const VERSIONS: &str = "versions";

/// The limit keeps SQLite from merging the passes into the join, so it reads them once and indexes them.
#[cfg(feature = "sqlite")]
pub(crate) const SQLITE_VERSIONS: &str = "
WITH passes AS (
    SELECT scope AS source, CAST(key AS INTEGER) AS pass,
           strftime('%Y-%m-%dT%H:%M:%f000Z',
                    coalesce(json_extract(value, '$.effective_at'), json_extract(value, '$.at'))) AS since
    FROM thalweg_rows WHERE table_name = 'thalweg/passes' LIMIT -1
), written AS (
    SELECT scope, key, value, substr(scope, 1, instr(scope, '/') - 1) AS source,
           CAST(json_extract(value, '$[1]') AS INTEGER) AS pass,
           CASE table_name WHEN 'thalweg/history' THEN CAST(substr(key, -12) AS INTEGER) END AS superseded_by
    FROM thalweg_rows WHERE table_name IN ('readings', 'thalweg/history')
)
SELECT scope AS series,
       substr(key, 1, 27) AS time,
       CASE substr(key, 28, 1) WHEN '#' THEN CAST(substr(key, 29, 10) AS INTEGER) ELSE 0 END AS replicate,
       json_extract(value, '$[0]') AS value,
       json_extract(value, '$[2]') AS qualifier,
       written.pass AS pass,
       superseded_by,
       began.since AS valid_from,
       ended.since AS valid_until
FROM written
LEFT JOIN passes AS began ON began.source = written.source AND began.pass = written.pass
LEFT JOIN passes AS ended ON ended.source = written.source AND ended.pass = superseded_by
WHERE superseded_by IS NOT written.pass";

/// Each offset keeps the planner from trying a cast on the rows of other tables.
#[cfg(feature = "postgres")]
pub(crate) const POSTGRES_VERSIONS: &str = "
    WITH passes AS (
        SELECT scope AS source, key::bigint AS pass,
               coalesce(value::json ->> 'effective_at', value::json ->> 'at')::timestamptz AS since
        FROM (SELECT * FROM thalweg.rows WHERE table_name = 'thalweg/passes' OFFSET 0) AS records
    ), written AS (
        SELECT scope, key, value::json AS fields, split_part(scope, '/', 1) AS source,
               CASE table_name WHEN 'thalweg/history' THEN right(key, 12)::bigint END AS superseded_by
        FROM (SELECT * FROM thalweg.rows WHERE table_name IN ('readings', 'thalweg/history') OFFSET 0) AS kept
    )
    SELECT scope AS series,
           substr(key, 1, 27)::timestamptz AS time,
           CASE substr(key, 28, 1) WHEN '#' THEN substr(key, 29, 10)::bigint ELSE 0 END AS replicate,
           (fields ->> 0)::float8 AS value,
           fields ->> 2 AS qualifier,
           (fields ->> 1)::bigint AS pass,
           superseded_by,
           began.since AS valid_from,
           ended.since AS valid_until
    FROM written
    LEFT JOIN passes AS began ON began.source = written.source AND began.pass = (fields ->> 1)::bigint
    LEFT JOIN passes AS ended ON ended.source = written.source AND ended.pass = superseded_by
    WHERE superseded_by IS DISTINCT FROM (fields ->> 1)::bigint";
