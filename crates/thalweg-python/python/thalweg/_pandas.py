"""To and from pandas. Its own way to Arrow needs pyarrow, which it may be without, so this goes by NumPy."""

from typing import Any

import numpy
import pandas
from pandas.api import types

from . import _native


def to_pandas(frame: _native.Frame) -> pandas.DataFrame:
    """Give the columns of an export as a frame."""
    columns: dict[str, Any] = {}
    for name, kind, data, words in frame.columns(len(frame)):
        if kind == "text":
            columns[name] = pandas.Categorical.from_codes(numpy.frombuffer(data, "int32"), pandas.Index(words))
        elif kind == "time":
            times = pandas.DatetimeIndex(numpy.frombuffer(data, "datetime64[us]"), tz="UTC")
            columns[name] = times.tz_convert(words[0])
        else:
            columns[name] = numpy.frombuffer(data, kind)
    return pandas.DataFrame(columns, copy=False)


def from_pandas(frame: "pandas.DataFrame | pandas.Series[Any]") -> _native.Frame:
    """Give the index and the columns of a frame. An index of integers with no name only numbers the rows."""
    if isinstance(frame, pandas.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    columns = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and not types.is_integer_dtype(values):
            columns.append(_column("time" if level == 0 else f"level {level}", pandas.Series(values)))
        elif name is not None and name not in frame.columns:
            columns.append(_column(str(name), pandas.Series(values)))
    for name, column in frame.items():
        parts = name if isinstance(name, tuple) else (name,)
        columns.append(_column(" ".join(map(str, parts)).strip(), column))
    return _native.Frame(columns)


def _column(name: str, column: Any) -> tuple[str, str, bytes, bytes, list[str]]:
    if isinstance(column.dtype, pandas.CategoricalDtype) and column.cat.categories.dtype.kind != "O":
        column = column.astype(object)
    column = column.infer_objects()
    if isinstance(column.dtype, pandas.PeriodDtype):
        column = column.dt.start_time
    dtype, zone, words = column.dtype, "", []
    if (dtype.kind == "M" and not hasattr(dtype, "pyarrow_dtype")) or str(dtype).startswith("timestamp"):
        if column.dt.tz is not None:
            column, zone = column.dt.tz_convert("UTC").dt.tz_localize(None), " UTC"
        values = column.to_numpy("datetime64[ns]" if column.dt.unit == "ns" else "datetime64[us]", na_value=None)
    elif dtype.kind in "iu":
        values = column.to_numpy("uint64" if dtype.kind == "u" else "int64", na_value=0)
    elif dtype.kind == "f":
        values = column.to_numpy("float32" if dtype.itemsize == 4 else "float64", na_value=numpy.nan)
    else:
        # Whatever else a cell holds is read as it would be written.
        codes, distinct = pandas.factorize(column)
        values, words = codes.astype("int64"), [str(one) for one in distinct]
        return name, "text", values.tobytes(), (codes < 0).tobytes(), words
    return name, f"{values.dtype}{zone}", values.tobytes(), column.isna().to_numpy().tobytes(), words
