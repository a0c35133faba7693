"""What else goes on in a Python process: signals, forks, threads, and another SQLite."""

import re
import signal
import sqlite3
import subprocess
import threading
from pathlib import Path

import pytest

import thalweg
from conftest import COMMAND, command, rows, run, start


@pytest.mark.parametrize(
    "call",
    [
        "next(db.follow('none'))",
        "db.work('none', print)",
        # It waits for the lock that the test holds.
        "db.ingest('weir-monday.csv')",
    ],
)
def test_ctrl_c_ends_a_call_that_waits(db, call):
    lock = sqlite3.connect("river.db", isolation_level=None)
    lock.execute("BEGIN IMMEDIATE" if "ingest" in call else "BEGIN")
    output = run(f"""
        import os, signal, threading
        db = thalweg.open("river.db")
        # The timer's thread runs only if the call has released the GIL.
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
        del db
    """)
    lock.close()
    assert (output, db.series()) == ("interrupted\n", [])


def test_ctrl_c_at_any_moment_leaves_a_pass_whole_or_absent():
    output = run("""
        import numpy, pandas, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        db = thalweg.open("river.db")
        times = pandas.date_range("2026", periods=40_000, freq="min", tz="UTC")
        frame = pandas.DataFrame({"a": numpy.arange(40_000.0), "b": 1.0}, times)
        for attempt in range(20):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.002 * 2**attempt)
                db.ingest(frame, f"s{attempt}")
                signal.setitimer(signal.ITIMER_REAL, 0)
                break
            except KeyboardInterrupt:
                print("interrupted")
        print({one.readings for one in db.series()}, len(db.series()) % 2)
    """)
    assert re.fullmatch(r"(interrupted\n)+\{40000\} 0\n", output)
    command("check")


def test_ctrl_c_ends_the_command(db):
    db.publish("a", 1)
    with subprocess.Popen([*COMMAND, "read", "a", "--follow"], stdout=subprocess.PIPE) as reader:
        assert b'"a"' in reader.stdout.readline()
        reader.send_signal(signal.SIGINT)
        assert reader.wait(60) in (0, -signal.SIGINT)


def test_a_fork_works_before_a_store_is_open_and_raises_after():
    output = run("""
        import gc, os

        def in_a_child(work):
            if (child := os.fork()) == 0:
                try:
                    print(work())
                except thalweg.StoreError as error:
                    print("forked" in str(error))
                globals().pop("db", None), globals().pop("events", None), gc.collect()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0

        in_a_child(lambda: thalweg.open("river.db").publish("a", 1))
        db = thalweg.open("river.db")
        events = db.follow(consumer="c")
        next(events)
        for work in [db.read, lambda: thalweg.open("other.db"), lambda: next(events), lambda: db.work("f", print)]:
            in_a_child(work)
        print(db.publish("a", 2), next(events).offset)
    """)
    assert output.split() == ["1", "True", "True", "True", "True", "2", "2"]


def test_a_forked_child_keeps_no_lock_of_a_parent_that_is_killed():
    script = """
        import os, sys
        db = thalweg.open("river.db")
        db.publish("a", 1)
        if os.fork() == 0:
            print("forked")
        sys.stdin.read()
    """
    with start(script) as parent:
        assert parent.stdout.readline() == "forked\n"
        parent.kill()
        parent.wait()
        # Only the one user of a file may do this.
        sqlite3.connect("river.db", timeout=0).execute("PRAGMA journal_mode = DELETE")


def test_closing_pythons_sqlite_loses_nothing():
    output = run(f"""
        import os, sqlite3, subprocess
        db = thalweg.open("river.db")
        for number in range(5):
            db.publish("a", number)
            other = sqlite3.connect("river.db")
            other.execute("SELECT count(*) FROM readings").fetchall()
            other.close()
            open("river.db", "rb").close()
            # If it took itself for the last user, this would remove the write-ahead log.
            subprocess.run({COMMAND} + ["publish", "b", "0"], check=True, capture_output=True)
        print(db.publish("a", 5))
        os._exit(0)
    """)
    assert (output, len(command("read", "*").stdout.splitlines())) == ("11\n", 11)
    command("check")


def test_closing_thalweg_leaves_pythons_sqlite_its_locks():
    thalweg.open("river.db").close()
    other = sqlite3.connect("river.db", isolation_level=None)
    other.execute("CREATE TABLE notes (text)")
    descriptors = set()
    for number in range(5):
        with thalweg.open("river.db") as db:
            db.publish("a", number)
        descriptors.add(sum("river.db" in str(path.resolve()) for path in Path("/proc/self/fd").iterdir()))
        command("publish", "b", "0")
        other.execute("INSERT INTO notes VALUES (?)", [number])
    notes = run("import sqlite3; print(sqlite3.connect('river.db').execute('SELECT count(*) FROM notes').fetchone())")
    other.close()
    assert (notes, len(command("read", "*").stdout.splitlines()), len(descriptors)) == ("(5,)\n", 10, 1)


def test_a_store_opens_though_standard_input_is_closed(db):
    script = """
        import os, sqlite3
        other = sqlite3.connect("river.db")
        other.execute("SELECT * FROM readings")
        thalweg.open("memory://")
        os.close(0)
        print(thalweg.open("river.db").publish("a", 1))
    """
    assert run(script) == "1\n"


def test_threads_and_pythons_sqlite_write_at_once(db):
    def with_sqlite():
        for number in range(100):
            other = sqlite3.connect("river.db", timeout=60)
            with other:
                other.execute("INSERT INTO notes VALUES (?)", [number])
            other.close()

    sqlite3.connect("river.db").executescript("CREATE TABLE notes (text)").connection.close()
    threads = [threading.Thread(target=with_sqlite)]
    threads += [threading.Thread(target=lambda: [db.publish("a", n) for n in range(100)]) for _ in range(2)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert (db.head(), sqlite3.connect("river.db").execute("SELECT count(*) FROM notes").fetchone()) == (
        200,
        (100,),
    )
    command("check")


def test_a_server_is_a_store_too(db):
    token = command("token", "create", "laptop", "--grant", "ingest", "--grant", "read").stdout.strip()
    only_sends = command("token", "create", "logger", "--grant", "ingest").stdout.strip()
    serve = [*COMMAND, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://[\d.:]+", line)))
            remote = thalweg.open(url, token=token)
            assert remote.ingest(polars_frame(), "s").new == 1
            assert rows(remote) == rows(db)
            with pytest.raises(thalweg.StoreError, match="needs the grant"):
                remote.publish("a", 1)
            # Listed, what it may not read would pass for an empty series of a source in order.
            blind = thalweg.open(url, token=only_sends)
            assert (len(remote.series()), len(remote.sources())) == (1, 1)
            assert (len(blind.series()), len(blind.sources())) == (0, 0)
        finally:
            server.terminate()


def polars_frame():
    import polars

    return polars.DataFrame({"date": ["2026-04-06"], "v": [1.5]})
