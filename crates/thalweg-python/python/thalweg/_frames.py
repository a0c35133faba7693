"""Readings in memory."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from . import _native
from ._tables import SHOWN_ROWS, Table

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


class Frame:
    """What `Database.read` has read, as Arrow's columns. Whatever takes an Arrow stream takes this, as DuckDB does.

    A long one has the columns `series`, `time`, `value`, `replicate`, `qualifier` and `unit`. A wide one has
    `time`, and one for each series.
    """

    def __init__(self, columns: _native.Frame, is_wide: bool) -> None:
        self._columns = columns
        self._is_wide = is_wide

    def to_pandas(self) -> pandas.DataFrame:
        """Give a pandas frame. Its text is categorical, and if it is wide, the time is its index."""
        from ._pandas import to_pandas

        return to_pandas(self._columns, self._is_wide)

    def to_polars(self) -> polars.DataFrame:
        """Give a polars frame. Its text is categorical."""
        import polars

        return polars.DataFrame(self)

    def to_arrow(self) -> pyarrow.Table:
        """Give a pyarrow table, without a copy. Its text is in dictionaries."""
        import pyarrow

        return pyarrow.table(self)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._columns.__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return len(self._columns)

    def _table(self) -> Table:
        columns = self._columns.columns(SHOWN_ROWS, True)
        cells = [_cells(kind, memoryview(data), words) for _, kind, data, words in columns]
        return Table([name for name, *_ in columns], list(zip(*cells, strict=True)), len(self))

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def _cells(kind: str, data: memoryview, words: list[str]) -> list[object]:
    if kind == "float64":
        return [value if value == value else None for value in data.cast("d")]
    if kind == "text":
        return [words[code] if code >= 0 else None for code in data.cast("i")]
    if kind == "time":
        epoch = datetime.fromtimestamp(0, UTC)
        return [epoch + timedelta(microseconds=n) if n > -(2**63) else None for n in data.cast("q")]
    return list(data.cast("q"))
