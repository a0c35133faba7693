//! The view `readings`. It is defined here so that no engine need know what a reading is.

pub(crate) const READINGS: &str = "readings";

/// Uses only what SQLite has had since 3.9, so that a system's own `sqlite3` can read it.
pub(crate) const SQLITE_READINGS: &str = "
SELECT scope AS series,
       substr(key, 1, 27) AS time,
       CAST(substr(key, 29) AS INTEGER) AS replicate,
       json_extract(value, '$[0]') AS value,
       json_extract(value, '$[2]') AS qualifier,
       json_extract(value, '$[1]') AS pass
FROM thalweg_rows WHERE table_name = 'readings'";
