import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import thalweg

MONDAY = "time,stage,water\n2026-04-06T06:00Z,0.84,7.2\n2026-04-06T09:00Z,2.91,7.9\n"
TUESDAY = "time,stage,water\n2026-04-06T06:00Z,0.84,\n2026-04-06T09:00Z,0.9,7.9\n2026-04-07T06:00Z,1,8\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["THALWEG_DB", "THALWEG_TOKEN", "THALWEG_ZONE", "THALWEG_FEED_URL"]:
        monkeypatch.delenv(name, raising=False)
    Path("weir-monday.csv").write_text(MONDAY)
    Path("weir-tuesday.csv").write_text(TUESDAY)


@pytest.fixture
def db(folder):
    with thalweg.open("river.db", author="tester") as db:
        yield db


@pytest.fixture
def weir(db):
    db.ingest("weir-monday.csv", "weir", at="2026-04-06")
    db.ingest("weir-tuesday.csv", "weir")
    return db


COMMAND = [str(Path(sys.executable).with_name("thalweg")), "--db", "river.db"]


def command(*words, check=True):
    return subprocess.run([*COMMAND, *words], capture_output=True, text=True, check=check, timeout=60)


def start(script):
    """A Python of its own, since some tests kill, interrupt or fork it."""
    arguments = [sys.executable, "-u", "-c", "import thalweg\n" + textwrap.dedent(script)]
    return subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def run(script):
    with start(script) as child:
        try:
            output = child.communicate(timeout=120)[0]
        finally:
            child.kill()
    assert child.returncode == 0
    return output


def rows(db, *series, **options):
    table = db.read(*series, **options).to_arrow().to_pylist()
    return [(row["series"], row["time"].strftime("%d %H:%M"), row["value"]) for row in table]
