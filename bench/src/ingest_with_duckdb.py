"""Ingests CSV files into DuckDB in turn, and prints the seconds and the counts of the last."""

import json
import sys
import time

import duckdb

SCHEMA: str = """
CREATE TABLE IF NOT EXISTS readings (
    series VARCHAR, time TIMESTAMP, value DOUBLE, PRIMARY KEY (series, time));
CREATE TABLE IF NOT EXISTS changes (event JSON);
"""

COMPARE: str = """
CREATE TEMP TABLE differences AS
SELECT series, time, stored.value AS old, sent.value AS new
FROM (
    FROM read_csv($file, types = {'time': 'TIMESTAMP'})
    UNPIVOT (value FOR series IN (COLUMNS(* EXCLUDE time)))
) AS sent FULL JOIN readings AS stored USING (series, time)
WHERE stored.value IS DISTINCT FROM sent.value
"""

APPLY: str = """
MERGE INTO readings USING differences USING (series, time)
WHEN MATCHED AND new IS NULL THEN DELETE
WHEN MATCHED THEN UPDATE SET value = new
WHEN NOT MATCHED THEN INSERT VALUES (series, time, new);
INSERT INTO changes SELECT to_json(differences) FROM differences;
"""

COUNT: str = """
SELECT count(*) FILTER (old IS NULL), count(old + new), count(*) FILTER (new IS NULL) FROM differences
"""


def ingest(store: str, file: str) -> list[float]:
    with duckdb.connect(store) as db:
        db.execute(SCHEMA)
        began: float = time.perf_counter()
        db.begin()
        db.execute(COMPARE, {"file": file})
        counts: list[int] = list(db.execute(COUNT).fetchall()[0])
        if any(counts):
            db.execute(APPLY)
        db.commit()
        return [time.perf_counter() - began, *counts]


print(json.dumps([ingest(sys.argv[1], file) for file in sys.argv[2:]][-1]))
