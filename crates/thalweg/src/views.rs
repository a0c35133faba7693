//! The view `readings`. It is defined here so that no engine need know what a reading is.

#[cfg(any(feature = "postgres", feature = "replica", feature = "sqlite"))]
pub(crate) const READINGS: &str = "readings";

/// Uses only what SQLite has had since 3.9, so that a system's own `sqlite3` can read it.
#[cfg(any(feature = "replica", feature = "sqlite"))]
pub(crate) const SQLITE_READINGS: &str = "
SELECT scope AS series,
       substr(key, 1, 27) AS time,
       CAST(substr(key, 29) AS INTEGER) AS replicate,
       json_extract(value, '$[0]') AS value,
       json_extract(value, '$[2]') AS qualifier,
       json_extract(value, '$[1]') AS pass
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
