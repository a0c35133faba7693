"""To and from pandas. Its own way to Arrow needs pyarrow, which it may be without, so this goes by NumPy."""

from datetime import datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy
import pandas
from pandas.api import types

from . import _native
from ._errors import InputError


def to_pandas(frame: _native.Frame, is_wide: bool) -> pandas.DataFrame:
    """Give the columns of an export as a frame. If it is wide, the time is its index."""
    given = frame.columns(len(frame), False)
    # NumPy gets one large array from the system several times as fast as many small ones.
    floats = list(numpy.empty((sum(kind == "float64" for _, kind, _, _ in given), len(frame))))
    frame.copy_floats(floats)
    next_floats = iter(floats)
    columns: dict[str, Any] = {}
    for name, kind, data, words in given:
        if kind == "text":
            columns[name] = pandas.Categorical.from_codes(numpy.frombuffer(data, "int32"), pandas.Index(words))
        elif kind == "time":
            times = pandas.DatetimeIndex(numpy.frombuffer(data, "datetime64[us]"), tz="UTC")
            columns[name] = times.tz_convert(words[0])
        else:
            columns[name] = next(next_floats) if kind == "float64" else numpy.frombuffer(data, kind)
    index = columns.pop("time").rename("time") if is_wide else None
    return pandas.DataFrame(columns, index, copy=False)


def from_pandas(frame: "pandas.DataFrame | pandas.Series[Any]") -> _native.Frame:
    """Give the index and the columns of a frame. An index of integers with no name only numbers the rows."""
    if isinstance(frame, pandas.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    columns = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and not types.is_integer_dtype(values):
            is_time = frame.index.nlevels == 1 or isinstance(values, pandas.DatetimeIndex | pandas.PeriodIndex)
            columns.append(_column("time" if is_time else f"level {level}", pandas.Series(values)))
        elif name is not None and name not in frame.columns:
            columns.append(_column(str(name), pandas.Series(values)))
    for name, column in frame.items():
        parts = name if isinstance(name, tuple) else (name,)
        columns.append(_column(" ".join(map(str, parts)).strip(), column))
    if not columns:
        raise InputError("the frame has no columns")
    return _native.Frame(columns)


def _column(name: str, column: Any) -> tuple[str, str, bytes, bytes, list[str]]:
    column = _of_one_type(name, column)
    if column.dtype == numpy.float64:
        return name, "float64", column.to_numpy().tobytes(), b"", []
    dtype, zone, missing = column.dtype, "", column.isna().to_numpy(bool).tobytes()
    if str(dtype).startswith(("datetime", "timestamp")):
        if column.dt.tz is not None:
            column, zone = column.dt.tz_convert("UTC").dt.tz_localize(None), " UTC"
        values = column.to_numpy("datetime64[ns]" if column.dt.unit == "ns" else "datetime64[us]", na_value=None)
    elif dtype.kind in "iu":
        values = column.to_numpy("int64" if dtype.kind == "i" else "uint64", na_value=0)
    elif dtype.kind == "b":
        values = column.to_numpy("bool", na_value=False)
    elif dtype.kind == "f":
        values = column.to_numpy("float32" if dtype.itemsize == 4 else "float64", na_value=numpy.nan)
    else:
        is_mixed = dtype.kind == "m" or (not types.is_string_dtype(column) and not hasattr(column, "cat"))
        codes, words = pandas.factorize(column.map(_spelt, na_action="ignore") if is_mixed else column)
        return name, "text", codes.astype("int64").tobytes(), missing, [str(word) for word in words]
    return name, f"{values.dtype}{zone}", values.tobytes(), missing, []


def _of_one_type(name: str, column: Any) -> Any:
    """Give a column whose cells are wrapped, or are Python's objects, the type that they all have, if they do."""
    if isinstance(column.dtype, pandas.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pandas.CategoricalDtype) and not types.is_string_dtype(column.cat.categories):
        classes = pandas.array(column.cat.categories.to_numpy())
        column = pandas.Series(classes.take(column.cat.codes.to_numpy(), allow_fill=True))
    if isinstance(column.dtype, pandas.PeriodDtype):
        return column.dt.start_time
    if column.dtype.kind != "O" or hasattr(column, "cat") or types.is_string_dtype(column):
        return column
    present = column.dropna()
    for cell in present:
        if isinstance(cell, Integral) and float(cell) != int(cell):
            raise InputError(f'{cell} in column "{name}" is too large to be kept exactly; convert it, or drop it')
    if all(isinstance(cell, Real | Decimal) and not isinstance(cell, bool) for cell in present):
        return column.astype(object).map(lambda cell: float(str(cell)), na_action="ignore").astype("Float64")
    return column.convert_dtypes()


def _spelt(cell: object) -> str:
    """Spell a cell of a column that has no one type, as it would be written."""
    if isinstance(cell, timedelta) and timedelta(0) <= cell < timedelta(days=1):
        return (datetime(2000, 1, 1) + cell).time().isoformat()
    text = str(cell)
    # Beside text with decimal commas, 1.234 would pass for a thousand and more.
    return f"{text}0" if isinstance(cell, Real | Decimal) and text[-4:-3] == "." and text[-3:].isdigit() else text
