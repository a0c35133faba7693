"""The contenders of the frame workloads, in one process.

It prints their names. Then for each line of a contender, a workload and a count of readings, it does that once
in a new folder, checks the result, and prints the seconds that the work alone took.
"""

import importlib.util
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy
import pandas

Write = Callable[[pandas.DataFrame], object]
# It takes the version, counted from 0, or nothing for the latest.
Read = Callable[[int | None], pandas.DataFrame]


def _thalweg(folder: str) -> tuple[Write, Read]:
    import thalweg

    db = thalweg.open(f"{folder}/store.db")

    def read(version: int | None) -> pandas.DataFrame:
        frame = db.read(wide=True) if version is None else db.read(wide=True, as_of=version + 1)
        return frame.to_pandas()

    return lambda frame: db.ingest(frame, "logger"), read


def _arcticdb(folder: str) -> tuple[Write, Read]:
    import arcticdb

    library = arcticdb.Arctic(f"lmdb://{folder}").create_library("library")
    return lambda frame: library.write("logger", frame), lambda version: library.read("logger", as_of=version).data


def _deltalake(folder: str) -> tuple[Write, Read]:
    import deltalake

    return (
        lambda frame: deltalake.write_deltalake(folder, frame.reset_index(), mode="overwrite"),
        lambda version: deltalake.DeltaTable(folder, version=version).to_pandas().set_index("time"),
    )


CONTENDERS = {"Thalweg": _thalweg, "ArcticDB": _arcticdb, "deltalake": _deltalake}


def _versions(readings: int) -> list[pandas.DataFrame]:
    """Give a logger's ten columns to three decimals, and the same with every hundredth row revised."""
    rows = readings // 10
    walks = numpy.random.default_rng(1).normal(0, 0.01, (rows, 10)).cumsum(axis=0) + 50
    times = pandas.date_range("2020", periods=rows, freq="15min", tz="UTC", name="time")
    first = pandas.DataFrame(walks.round(3), times, [f"sensor{number}" for number in range(10)])
    revised = first.copy()
    revised.iloc[::100] += 0.125
    return [first, revised]


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _run(contender: str, workload: str, readings: int) -> float:
    first, revised = _versions(readings)
    with tempfile.TemporaryDirectory() as folder:
        write, read = CONTENDERS[contender](folder)
        seconds, _ = _timed(lambda: write(first))
        if workload == "frame-load":
            found, expected = read(None), first
        else:
            write(revised)
            version, expected = (None, revised) if workload == "frame-read" else (0, first)
            seconds, found = _timed(lambda: read(version))
    assert numpy.array_equal(found.to_numpy(), expected.to_numpy()) and (found.index == expected.index).all()
    return seconds


if __name__ == "__main__":
    print(*(name for name in CONTENDERS if importlib.util.find_spec(name.lower())), flush=True)
    for line in sys.stdin:
        contender, workload, readings = line.split()
        print(_run(contender, workload, int(readings)), flush=True)
