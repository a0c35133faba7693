"""Lists of records, and showing rows as a table."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import pandas
    import polars
    from _typeshed import DataclassInstance

SHOWN_ROWS = 20

Record = TypeVar("Record", bound="DataclassInstance")


def printable(cell: object) -> str:
    """Spell a cell so that it cannot steer a terminal."""
    if cell is None:
        return ""
    if isinstance(cell, datetime):
        return cell.isoformat().replace("+00:00", "Z")
    text = ", ".join(cell) if isinstance(cell, list) else str(cell)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def escaped(cell: object) -> str:
    """Spell a cell so that it stays text in a page. A notebook would set what lies between dollars as TeX."""
    return html.escape(printable(cell)).replace("$", "<span>$</span>")


@dataclasses.dataclass
class Table:
    """The first rows of a table that has `count` of them."""

    names: Sequence[str]
    rows: Sequence[Sequence[object]]
    count: int

    def text(self) -> str:
        """Lay it out in columns."""
        lines = [[printable(cell) for cell in row] for row in [self.names, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        laid_out = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join(laid_out + self._rest())

    def html(self) -> str:
        """Mark it up."""
        head = "".join(f"<th>{escaped(name)}</th>" for name in self.names)
        rows = ("".join(f"<td>{escaped(cell)}</td>" for cell in row) for row in self.rows)
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        rest = "".join(f"<p>{line}</p>" for line in self._rest())
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{rest}"

    def _rest(self) -> list[str]:
        more = self.count - len(self.rows)
        return [f"and {more:,} more"] if more > 0 else []


class Records(list[Record]):
    """A list of records of one kind, which shows as a table and turns into a frame."""

    def __init__(self, kind: type[Record], records: Sequence[Record] = ()) -> None:
        super().__init__(records)
        self._names = [field.name for field in dataclasses.fields(kind)]

    def to_pandas(self) -> pandas.DataFrame:
        """Give a pandas frame with a row for each record."""
        import pandas

        return pandas.DataFrame(self._columns())

    def to_polars(self) -> polars.DataFrame:
        """Give a polars frame with a row for each record."""
        import polars

        return polars.DataFrame(self._columns())

    def _columns(self) -> dict[str, list[object]]:
        return {name: [getattr(record, name) for record in self] for name in self._names}

    def _table(self, count: int | None = None) -> Table:
        rows = [[getattr(record, name) for name in self._names] for record in self[:SHOWN_ROWS]]
        return Table(self._names, rows, len(self) if count is None else count)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
