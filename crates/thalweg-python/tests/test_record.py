import io
import pickle
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy
import pandas
import pytest

import thalweg
from conftest import TUESDAY, command, rows

HOURS = pandas.date_range("2026-04-01", periods=40, freq="h", tz="UTC")


def test_a_report_and_the_versions(weir):
    assert [(one.number, one.label, one.author, one.changed) for one in weir.passes("weir")] == [
        (1, "weir-monday.csv", "tester", 0),
        (2, "weir-tuesday.csv", "tester", 1),
    ]
    weir.name("weir", 1, "audited")
    assert rows(weir, as_of="audited") == rows(weir, as_of=1) == rows(weir, as_of="2026-04-06")
    changes = [(one.change, one.old, one.new) for one in weir.compare("weir", "audited", 2).differences]
    assert changes == [("changed", 2.91, 0.9), ("new", None, 1), ("withdrawn", 7.2, None), ("new", None, 8)]
    assert list(weir.history("weir/stage", "2026-04-06T09:00Z").to_pandas().value) == [2.91, 0.9]
    assert weir.sources().to_polars()["last_pass"].to_list() == [2]

    with pytest.warns(thalweg.ThalwegWarning) as warned:
        [changed, *_] = weir.diff(Path("weir-monday.csv"), "weir").differences
    assert (changed.time, warned[0].filename) == (datetime(2026, 4, 6, 9, tzinfo=UTC), __file__)
    assert weir.undo("weir", 2, dry_run=True).number is None
    weir.undo("weir", 2)
    assert rows(weir) == rows(weir, as_of=1)
    weir.revert("weir", 2)
    assert rows(weir) == rows(weir, as_of=2)


def test_a_file_in_each_form(db):
    text = Path("weir-monday.csv").read_text()
    assert db.ingest("weir-monday.csv").source == "weir-monday"
    for data in [text.encode(), io.StringIO(text), io.BytesIO(text.encode())]:
        assert db.ingest(data, "weir-monday").status == "unchanged"
    with pytest.raises(TypeError, match="a dict is no path"):
        db.ingest({"time": []}, "s")


def test_a_refusal_carries_its_report_and_can_be_approved_or_rejected(db):
    whole = pandas.DataFrame({"v": numpy.arange(40.0)}, HOURS)
    db.ingest(whole, "s")
    with pytest.raises(thalweg.Refused, match="s: refused\nrefused: ") as raised:
        db.ingest(whole[:10], "s", window="all")
    refusal = raised.value
    assert (refusal.report.withdrawn, len(db.read()), db.sources()[0].refusals) == (30, 40, [2])
    assert pickle.loads(pickle.dumps(refusal)).report == refusal.report
    review = db.review("s")
    assert (review.approve, len(review.differences)) == (refusal.report.approve, 30)
    assert (refusal.approve().status, len(db.read())) == ("applied", 10)

    with pytest.raises(thalweg.Refused):
        db.ingest(whole[:2], "s", window="all")
    db.reject("s")
    assert (db.sources()[0].refusals, len(db.read())) == ([], 10)


def test_corrections_outlast_passes(weir):
    made = weir.correct("weir/stage", datetime(2026, 4, 6, 9, tzinfo=UTC), value=numpy.float32(0.91), reason="log")
    weir.correct("weir/water", ("2026-04-07", None), offset=1, qualifier="E", reason="drift")
    with pytest.warns(thalweg.ThalwegWarning, match="weir:1"):
        weir.ingest(TUESDAY.replace("0.9,", "0.95,").encode(), "weir")
    listed = [(one.id, one.contested, one.end is None) for one in weir.corrections("weir")]
    assert (made.corrections, listed) == (["weir:1"], [("weir:1", True, False), ("weir:2", False, True)])
    weir.keep_correction("weir:1")
    assert (rows(weir)[1][2], rows(weir, raw=True)[1][2]) == (0.91, 0.95)
    weir.drop_correction("weir:1")
    assert (rows(weir)[1][2], len(weir.corrections("weir")), len(weir.corrections("weir", dropped=True))) == (
        0.95,
        1,
        2,
    )


def test_metadata_and_derived_series(weir):
    weir.set_series("weir/stage", unit="m", tags="river", latitude=47.5, max=0.95)
    weir.set_series("weir/stage", latitude=None, description="upper")
    [stage] = weir.series("weir/stage")
    assert (stage.unit, stage.tags, stage.latitude, stage.description) == ("m", ["river"], None, "upper")
    assert weir.read("weir/stage").to_arrow()["qualifier"].to_pylist() == [None, None, "out-of-range"]

    weir.rename("weir/water", "weir/temperature")
    weir.derive("daily", "weir/temperature", every="1d", stat="max")
    weir.derive("double", formula="{weir/temperature} * 2")
    weir.ingest(TUESDAY.replace("1,8", "1,8.5").encode(), "weir")
    assert [value for _, _, value in rows(weir, "daily/*", "double/*")] == [7.9, 8.5, 15.8, 17]
    weir.stop_deriving("daily")
    assert [one.name for one in weir.sources() if one.is_derived] == ["double"]


def test_errors_have_the_commands_words(weir):
    Path("bad.csv").write_text("date,v\n01/02/2026,1\n")
    for call, words in [
        (lambda: weir.ingest("bad.csv"), ["ingest", "bad.csv"]),
        (lambda: weir.ingest("absent.csv"), ["ingest", "absent.csv"]),
        (lambda: weir.read("wier/*"), ["export", "--series", "wier/*"]),
        (lambda: weir.history("weir/stag"), ["history", "weir/stag"]),
        (lambda: weir.passes("wier"), ["passes", "wier"]),
        (lambda: weir.undo("weir", 9), ["undo", "weir", "9"]),
    ]:
        with pytest.raises(thalweg.InputError) as raised:
            call()
        assert command(*words, check=False).stderr == f"error: {raised.value}\n"
    with pytest.raises(thalweg.InputError, match="zoen"):
        weir.ingest("bad.csv", zoen="UTC")
    for url in ["absent.db", "weir-monday.csv"]:
        with pytest.raises(thalweg.StoreError):
            thalweg.open(url, create=False)
    weir.close()
    with pytest.raises(thalweg.Error, match="closed"):
        weir.read()


def test_text_stays_text_in_a_notebook_and_a_terminal(db):
    name = "<img src=x onerror=alert(1)>$a$"
    db.ingest(pandas.DataFrame({name: [1.0]}, HOURS[:1]), "<b>")
    db.correct(f"<b>/{name}", HOURS[0], qualifier="<i>", reason="\x1b[2J")
    report = db.ingest(pandas.DataFrame({name: [1.0, 2]}, HOURS[:2]), "<b>")
    for shown in [report, db.read(), db.read(wide=True), db.series(), db.corrections("<b>")]:
        tags = set(re.findall(r"</?(\w+)", shown._repr_html_()))
        assert "table" in tags and tags <= {"p", "span", "table", "tbody", "td", "th", "thead", "tr"}
        assert name in repr(shown) and "\x1b" not in repr(shown)


@pytest.mark.parametrize(
    ("options", "words", "others"),
    [
        (thalweg.FileOptions, "ingest", {"source", "approve", "replace", "dry_run", "json", "git"}),
        (thalweg.ReadOptions, "export", {"series", "format", "json", "output"}),
    ],
)
def test_the_options_are_the_commands_flags(options, words, others):
    own = command(words, "--help").stdout.split("Global options")[0]
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", own, re.MULTILINE)}
    assert flags - others - {"from", "to", "help"} == set(options.__annotations__) - {"start", "end"}


@pytest.mark.filterwarnings("ignore::thalweg.ThalwegWarning")
def test_the_manual_runs_and_leaves_a_sound_store(capsys):
    manual = Path(__file__).parents[3].joinpath("docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(examples) == 3
    exec("".join(examples), {})
    assert "well: pass 2 refused" in capsys.readouterr().out
    assert command("check").stdout.startswith("found no damage")


def test_the_store_and_the_zone_are_by_default_the_commands(monkeypatch):
    Path("thalweg.toml").write_text("db = 'configured.db'\nzone = '+02:00'\n")
    with thalweg.open() as db:
        db.ingest(b"time,v\n2026-04-06 12:00,1\n", "well")
        assert db.series()[0].first.hour == 10
    assert Path("configured.db").exists()

    monkeypatch.setenv("THALWEG_WITHHELD", "THALWEG_DB")
    with pytest.raises(thalweg.InputError, match="did not hand on THALWEG_DB"):
        thalweg.open()
    assert not Path("thalweg.db").exists()
