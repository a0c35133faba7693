import io
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy
import pandas
import polars
import pyarrow
import pytest

import thalweg
from conftest import rows, run

TIMES = pandas.to_datetime(["2026-04-06 06:00", "2026-04-06 07:00", "2026-04-06 08:00"], utc=True)


@pytest.fixture(params=["pandas", "arrow", "polars", "pandas on arrow"])
def of_kind(request):
    """Turns a pandas frame with no index of its own into each kind."""
    return {
        "pandas": lambda frame: frame,
        "arrow": pyarrow.Table.from_pandas,
        "polars": polars.from_pandas,
        "pandas on arrow": lambda frame: pyarrow.Table.from_pandas(frame).to_pandas(types_mapper=pandas.ArrowDtype),
    }[request.param]


def values(db, series):
    return [value for _, _, value in rows(db, series)]


@pytest.mark.parametrize(
    "file",
    [
        "time,Stage (m),flow\n2026-04-06T06:00Z,0.84,12\n2026-04-06T09:00Z,1e-7,\n",
        "date,site,level\n2026-04-06,a,1.234\n2026-04-06,b,2\n2026-04-07,a,3\n2026-04-07,b,4\n",
        "year,month,rain\n2025,12,40.5\n2026,1,38\n",
        "unix,lead,lead_flag\n1775455200,<0.05,\n1775458800,0.07,E\n",
    ],
)
def test_a_frame_is_what_its_file_is(db, of_kind, file):
    frame = pandas.read_csv(io.StringIO(file))
    options = {"site": "site"} if "site" in frame else {}
    first = db.ingest(file.encode(), "s", **options)
    again = db.ingest(of_kind(frame), "s")
    assert (again.status, again.unchanged) == ("unchanged", first.new)


def test_each_type_of_number(db, of_kind):
    frame = pandas.DataFrame(
        {
            "time": TIMES,
            "nan": [0.1, numpy.nan, 0.3],
            "single": numpy.array([0.1, 0.2, 0.3], "float32"),
            "nullable": pandas.array([1, None, 2**53], "Int64"),
            "floats": pandas.array([None, 1.5, 2.5], "Float64"),
            "small": numpy.array([1, 2, 255], "uint8"),
            "classes": pandas.Categorical([1.234, None, 1.234]),
            "objects": pandas.Series([None, 1.234, 2], dtype=object),
            "decimals": [Decimal("1.10"), None, Decimal("3.00")],
        }
    )
    db.ingest(of_kind(frame), "s")
    assert {name: values(db, f"s/{name}") for name in frame.columns[1:]} == {
        "nan": [0.1, 0.3],
        "single": [0.1, 0.2, 0.3],
        "nullable": [1, 2**53],
        "floats": [1.5, 2.5],
        "small": [1, 2, 255],
        "classes": [1.234, 1.234],
        "objects": [1.234, 2],
        "decimals": [1.1, 3],
    }


def test_a_missing_cell_withdraws_and_an_infinite_one_does_not(db, of_kind):
    db.ingest(of_kind(pandas.DataFrame({"time": TIMES, "v": [1.0, 2, 3]})), "s")
    with pytest.warns(thalweg.ThalwegWarning, match='line 2, column "v": "inf" is not a number'):
        report = db.ingest(of_kind(pandas.DataFrame({"time": TIMES, "v": [numpy.nan, numpy.inf, 3]})), "s")
    assert (report.withdrawn, report.retained, values(db, "s/v")) == (1, 1, [2, 3])


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64"])
def test_an_integer_that_no_float_equals_is_refused_unless_it_is_left_out(db, of_kind, dtype):
    frame = pandas.DataFrame({"time": TIMES, "v": 1.5, "count": pandas.array([1, 2**53 + 1, 3], dtype)})
    with pytest.raises(thalweg.InputError, match=r'line 2: 9007199254740993 in column "count" is too large'):
        db.ingest(of_kind(frame), "s")
    assert db.ingest(of_kind(frame), "s", value="v").new == 3


@pytest.mark.parametrize("zone", ["Europe/Berlin", ZoneInfo("Europe/Berlin"), timezone(timedelta(hours=2))])
def test_naive_times_ask_for_a_zone_once(db, of_kind, zone):
    frame = of_kind(pandas.DataFrame({"time": TIMES.tz_localize(None), "v": [1, 2, 3]}))
    with pytest.raises(thalweg.InputError, match="--zone"):
        db.ingest(frame, "s")
    db.ingest(frame, "s", zone=zone)
    assert rows(db)[0] == ("s/v", "06 04:00", 1)
    assert db.ingest(frame, "s").status == "unchanged"


def test_times_of_any_unit_and_zone_are_the_same_instants(db, of_kind):
    for unit in ["s", "ms", "us", "ns"]:
        frame = pandas.DataFrame({"time": TIMES.as_unit(unit).tz_convert("Asia/Kolkata"), "v": [1, 2, 3]})
        db.ingest(of_kind(frame), "s")
    assert (rows(db)[0], len(db.passes("s"))) == (("s/v", "06 06:00", 1), 1)


def test_nanoseconds_are_cut_aloud_and_never_merge_two_readings(db, of_kind):
    times = pandas.to_datetime(["1969-12-31T23:59:59.9999995Z", "2026-04-06T06:00:00.0000011Z"])
    with pytest.warns(thalweg.ThalwegWarning, match="nanoseconds"):
        db.ingest(of_kind(pandas.DataFrame({"time": times, "v": [1, 2]})), "s")
    assert [time.microsecond for time in db.read().to_pandas().time] == [999_999, 1]
    close = pandas.DataFrame({"time": TIMES[0] + pandas.to_timedelta([1, 2], "ns"), "v": [1, 2]})
    with pytest.raises(thalweg.InputError, match="another reading"):
        db.ingest(of_kind(close), "t")


def test_duplicate_instants_need_a_rule_and_a_missing_time_is_an_error(db, of_kind):
    frame = of_kind(pandas.DataFrame({"time": TIMES[[0, 0, 1]], "v": [1, 2, 3]}))
    with pytest.raises(thalweg.InputError, match=r"line 2: .* from line 1.*--duplicates"):
        db.ingest(frame, "s")
    db.ingest(frame, "s", duplicates="replicate")
    assert list(db.read().to_pandas().replicate) == [0, 1, 0]
    for at in range(3):
        frame = pandas.DataFrame({"time": TIMES.where(numpy.arange(3) != at), "v": [1, 2, 3]})
        with pytest.raises(thalweg.InputError, match=f"line {at + 1}"):
            db.ingest(of_kind(frame), "t")


@pytest.mark.parametrize(
    "index",
    [
        pandas.date_range("2026-04-01", periods=2, freq="MS"),
        pandas.date_range("2026-04-01", periods=2, freq="MS", tz="UTC", name="when"),
        pandas.period_range("2026-04", periods=2, freq="M"),
        pandas.Index([date(2026, 4, 1), date(2026, 5, 1)]),
        pandas.Index(["2026-04-01", "2026-05-01"]),
        pandas.MultiIndex.from_tuples([(2026, 4), (2026, 5)], names=["year", "month"]),
    ],
)
def test_each_kind_of_index(db, index):
    db.ingest(pandas.Series([1, 2], index, name="v"), "s")
    assert list(db.read().to_pandas().time) == [datetime(2026, month, 1, tzinfo=UTC) for month in (4, 5)]


def test_an_index_that_numbers_rows_is_no_series_and_what_is_left_out_is_named(db):
    frame = pandas.DataFrame({"time": TIMES, "v": [1, 2, 3]}, [7, 3, 5])
    db.ingest(frame, "a")
    table = pyarrow.Table.from_pandas(frame).append_column("list", pyarrow.array([[1], [2], []]))
    with pytest.warns(thalweg.ThalwegWarning, match='left out: "list"'):
        db.ingest(pyarrow.concat_tables([table.slice(0, 1), table.slice(1)]), "b")
    assert [(one.name, one.readings) for one in db.series()] == [("a/v", 3), ("b/v", 3)]


@pytest.mark.filterwarnings("ignore:the file is read as an export")
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("method", ["to_pandas", "to_polars", "to_arrow"])
def test_what_is_read_can_be_ingested_again(db, wide, method):
    file = b"time,lead,flow\n2026-04-06T06:00Z,<0.05,\n2026-04-06T06:00Z,0.1,-999\n2026-04-06T07:00Z,0.2,3\n"
    db.ingest(file.replace(b"<", b"") if wide else file, "s", duplicates="replicate", missing="none")
    frame = getattr(db.read(wide=wide, zone="Europe/Berlin"), method)()
    assert db.diff(frame, "s").unchanged == 5


def test_the_shapes_of_what_is_read(weir):
    long = weir.read("weir/*", as_of="2026-04-06").to_pandas()
    assert list(long.columns) == ["series", "time", "value", "replicate", "qualifier", "unit"]
    assert list(long.value) == [0.84, 2.91, 7.2, 7.9]
    wide = weir.read(wide=True, zone="Europe/Berlin", start=datetime(2026, 4, 6, 8), end=date(2026, 4, 7))
    frame = wide.to_pandas()
    assert (frame.index[0].isoformat(), frame.isna().sum().sum()) == ("2026-04-06T08:00:00+02:00", 1)
    frame.iloc[0, 0] = 5
    assert wide.to_polars().drop("time").rows() == [(0.84, None), (0.9, 7.9)]
    versions = weir.read("weir/stage", versions=True).to_pandas()
    assert list(versions.valid_until.isna()) == [True, False, True, True]
    nothing = weir.read(start="2030")
    assert [len(nothing.to_pandas()), len(nothing.to_polars()), len(nothing.to_arrow())] == [0, 0, 0]
    nothing.to_arrow().validate(full=True)
    weir.read().to_arrow().validate(full=True)


@pytest.mark.parametrize("kept", ["pandas", "polars", "pyarrow", ""])
def test_each_library_works_without_the_others(kept):
    method = {"pyarrow": "to_arrow", "": "__repr__"}.get(kept, f"to_{kept}")
    output = run(f"""
        import sys
        
        class Absent:
            def find_spec(name, *_):
                if name in {{"pandas", "polars", "pyarrow"}} - {{"{kept}"}}:
                    raise ModuleNotFoundError(name)

        sys.meta_path.insert(0, Absent)
        db = thalweg.open("memory://")
        db.ingest("weir-monday.csv", "weir")
        frame = db.read().{method}()
        print(db.diff(frame if "{kept}" else db.read(), "weir").unchanged)
    """)
    assert output == "4\n"


def test_real_numbers_are_never_taken_for_grouped_thousands(db):
    frame = pandas.DataFrame({"exact": [Decimal("1.234")] * 3, "text": ["1,5", "2,5", "3,5"]}, TIMES)
    frame["single"] = pandas.Categorical(numpy.array([0.1, numpy.nan, 0.1], "float32"))
    frame["sparse"] = pandas.arrays.SparseArray([0.0, 0.0, 1.234], fill_value=0)
    frame["limits"] = [1.234, "<0.05", None]
    db.ingest(frame, "s")
    assert [values(db, f"s/{name}") for name in frame] == [
        [1.234] * 3,
        [1.5, 2.5, 3.5],
        [0.1, 0.1],
        [0, 0, 1.234],
        [1.234, 0.05],
    ]
    with pytest.warns(thalweg.ThalwegWarning, match='"0,5" is not a number'):
        db.ingest(pandas.DataFrame({"mixed": [1.234, 2.345, "0,5"]}, TIMES), "t")
    assert values(db, "t/mixed") == [1.234, 2.345]


BIG = [2**53 + 1, None, 1]


@pytest.mark.parametrize(
    "frame",
    [
        pandas.DataFrame({"v": numpy.array(BIG, object)}, TIMES),
        pandas.DataFrame({"v": pandas.Categorical(pandas.array(BIG, "Int64"))}, TIMES),
        pyarrow.table({"time": TIMES, "v": pyarrow.array(BIG, pyarrow.decimal128(38, 0))}),
        polars.DataFrame({"time": TIMES.to_pydatetime().tolist(), "v": polars.Series(BIG, dtype=polars.Int128)}),
        pandas.DataFrame({"country": ["a"], "2021": [2**53 + 1], "2022": [1], "2023": [2], "2024": [3]}),
    ],
)
def test_no_wrapping_lets_an_integer_be_rounded(db, frame):
    with pytest.raises(thalweg.InputError, match="too large to be kept exactly"):
        db.ingest(frame, "s")


def test_of_several_times_none_is_taken_unasked(db, of_kind):
    frame = of_kind(pandas.DataFrame({"fetched": TIMES + pandas.Timedelta("9D"), "measured": TIMES, "v": 1}))
    with pytest.raises(thalweg.InputError, match='"fetched", "measured"; give --time'):
        db.ingest(frame, "s")
    db.ingest(frame, "s", time="measured")
    assert rows(db)[0] == ("s/v", "06 06:00", 1)


def test_a_duration_can_be_the_time_of_day(db):
    days = pandas.date_range("2026-04-01", periods=2)
    db.ingest(pandas.DataFrame({"date": days, "time": pandas.to_timedelta([6, 7], "h"), "v": 1}), "s", zone="UTC")
    assert [time for _, time, _ in rows(db)] == ["01 06:00", "02 07:00"]


def test_columns_that_hold_no_readings(db, of_kind):
    with pytest.warns(thalweg.ThalwegWarning, match='true and false .*"pump"'):
        db.ingest(of_kind(pandas.DataFrame({"time": TIMES, "v": 1, "pump": [True, False, True]})), "s")
    assert db.ingest(polars.DataFrame({"date": ["2026-04-06"], "v": [1], "none": [None]}), "t").new == 1
    assert len(db.read(zone="-03:30").to_polars()) == 4


def test_a_stream_that_is_unsound_or_interrupted_stores_nothing(db):
    sites = pyarrow.array([b"\xff\xf0", b"a\xf0", b"\xf0"]).view(pyarrow.string())
    table = pyarrow.table({"time": TIMES, "site": sites, "v": [1, 2, 3]})
    with pytest.raises(thalweg.InputError, match="UTF8"):
        db.ingest(table, "s")

    def batches():
        yield from table.to_batches()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        db.ingest(pyarrow.RecordBatchReader.from_batches(table.schema, batches()), "s")
    assert db.sources() == []
