"""An open store."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any, Protocol, Self, TypeAlias, Unpack

from . import _native
from ._errors import Refused, warn
from ._frames import Frame
from ._messages import Messages
from ._options import FileOptions, Period, ReadOptions, Stat, Time, Zone, flags_of, json_of, period_of, text_of
from ._records import Correction, Pass, Report, Series, Source, Step, record_of
from ._tables import SHOWN_ROWS, Records

if TYPE_CHECKING:
    import pandas


class ArrowStream(Protocol):
    """Anything with the Arrow C stream interface, as the frames of polars, pyarrow and DuckDB have."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = "str | os.PathLike[str] | bytes | IO[Any] | pandas.DataFrame | pandas.Series[Any] | ArrowStream"

_UNCHANGED: Any = object()


def open(
    url: str | os.PathLike[str] | None = None,
    *,
    create: bool = True,
    token: str | None = None,
    feed_url: str | None = None,
    author: str | None = None,
) -> Database:
    """Open a store: a file, which is created if need be, a `postgres://` URL, a server's URL, or `memory://`.

    `token` is for a server, `feed_url` keeps the feeds on NATS, and `author` goes in the record of each pass.
    The defaults are the command's: `THALWEG_DB`, `THALWEG_TOKEN` and `THALWEG_FEED_URL`, then what
    `thalweg.toml` says, then `thalweg.db`; and the user.
    """
    place = os.fspath(url) if url else None
    token = token or os.environ.get("THALWEG_TOKEN") or None
    author = author or os.environ.get("USER") or os.environ.get("LOGNAME") or os.environ.get("USERNAME")
    return Database(_native.Database(place, create, token, feed_url), author)


class Database(Messages):
    """A store, from `thalweg.open`. Threads may share it, and other processes may use the store meanwhile.

    A call that writes does so whole or not at all, also if Ctrl-C ends it. With `dry_run`, it only reports.
    """

    def __init__(self, store: _native.Database, author: str | None) -> None:
        self._store = store
        self._author = author

    def close(self) -> None:
        """Close it now, and not when it is collected. That ends `follow` and `work` in every thread."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ingest(
        self,
        data: Data,
        source: str | None = None,
        *,
        approve: str | None = None,
        replace: Sequence[int | str] = (),
        dry_run: bool = False,
        **options: Unpack[FileOptions],
    ) -> Report:
        """Make a source agree with a file or a frame, within the period that its rows cover.

        `data` is a path, a file's bytes, an open file, or a frame of pandas, polars or Arrow. The source is by
        default the stem of a path. `approve` takes the token of this very pass's refusal, and `replace` the
        passes to take back in the same step. Raises `Refused` if a guard stops it.
        """
        return self._checked(self._ingest(data, source, options, approve, replace, dry_run, SHOWN_ROWS))

    def diff(
        self,
        data: Data,
        source: str | None = None,
        *,
        limit: int | None = None,
        **options: Unpack[FileOptions],
    ) -> Report:
        """Show what ingesting would change, with all its `differences`, or up to `limit` of each series."""
        return self._checked(self._ingest(data, source, options, None, (), True, _most(limit)))

    def compare(
        self, source: str, old: int | Time, new: int | Time, *, zone: Zone = "UTC", limit: int | None = None
    ) -> Report:
        """Show what differs between two states of a source, each given as for `as_of`."""
        return Report._of(self._store.compare(source, [text_of(old), text_of(new)], text_of(zone), _most(limit)))

    def read(self, *series: str | Sequence[str], **options: Unpack[ReadOptions]) -> Frame:
        """Read the series that match any of these patterns, or else all, in one state of each source.

        `as_of` is the number or the name of a pass, or a time, of which a date alone takes in its whole day.
        `wide=True` gives a column for each series, and `versions=True` every value that each reading has had.
        Times with no zone are in `zone`, which is UTC by default.
        """
        patterns = [pattern for one in series for pattern in _listed(one)]
        columns = self._store.export(flags_of({"series": patterns, **options}))
        return Frame(columns, bool(options.get("wide")))

    def history(self, series: str, time: Period = (None, None), *, zone: Zone = "UTC") -> Records[Step]:
        """List each value that the readings of a series have had, and who or what gave it."""
        steps, warning = json.loads(self._store.history(series, period_of(time), text_of(zone)))
        warn([warning] if warning else [])
        return Records(Step, [record_of(Step, step, number=step["pass"]) for step in steps])

    def passes(self, source: str) -> Records[Pass]:
        """List the versions of a source and its refusals, oldest first."""
        found = json.loads(self._store.passes(source))
        return Records(Pass, [record_of(Pass, {"reasons": [], **one}, number=one["pass"]) for one in found])

    def sources(self, pattern: str = "*") -> Records[Source]:
        """List the sources that may be read."""
        sources = [
            record_of(
                Source,
                {"refusals": [], **one},
                last_pass=one.get("applied", {}).get("pass"),
                is_derived="derivation" in one,
            )
            for one in json.loads(self._store.sources(pattern))
            if not one.get("withheld")
        ]
        return Records(Source, sources)

    def series(self, pattern: str = "*") -> Records[Series]:
        """List the series that may be read, with what is known of each."""
        found = json.loads(self._store.series(pattern))
        return Records(Series, [record_of(Series, {"tags": [], **one}) for one in found if not one.get("withheld")])

    def review(self, source: str, number: int | None = None, *, limit: int | None = None) -> Report:
        """Show what a refused pass would do, with its token. By default that is the newest."""
        return self._amend(source, {"approve": {"pass": number}}, True, _most(limit))

    def approve(self, source: str, token: str, *, series: Sequence[str] = ()) -> Report:
        """Let through the refused pass that has this token, or only the matching series of it."""
        return self._amend(source, {"approve": {"token": token, "series": _listed(series)}})

    def reject(self, source: str, number: int | None = None, *, series: Sequence[str] = ()) -> Report:
        """Discard a refused pass, or only the matching series of it. Its number is needed if several stand."""
        return self._amend(source, {"reject": {"pass": number, "series": _listed(series)}})

    def undo(self, source: str, number: int | str, *, dry_run: bool = False) -> Report:
        """Take back the pass of this number or name, and leave what later ones have done."""
        return self._amend(source, {"undo": self._store.pass_number(source, str(number))}, dry_run)

    def revert(self, source: str, to: int | str, *, dry_run: bool = False) -> Report:
        """Bring a source back to how it was just after a pass, as a new pass."""
        return self._amend(source, {"revert": self._store.pass_number(source, str(to))}, dry_run)

    def name(self, source: str, number: int | None, name: str) -> Report:
        """Give a pass a name, which works wherever its number does. With no number, the name is removed."""
        return self._amend(source, {"name_pass": {"name": name, "pass": number}})

    def correct(
        self,
        series: str,
        time: Period,
        *,
        reason: str,
        value: float | None = None,
        add: bool = False,
        withdraw: bool = False,
        scale: float | None = None,
        offset: float | tuple[float, float] | None = None,
        qualifier: str | None = None,
        replicate: int | None = None,
        zone: Zone | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Fix readings, so that the fix outlasts every later pass. The source's own values are kept beneath it.

        Give the `value` of one reading, which with `add` is one that the source lacks; or `withdraw`; or a
        `scale` and an `offset`, which may be a pair for drift. A `qualifier` may go with those, or stand alone.
        """
        start, end = offset if isinstance(offset, tuple) else (offset, None)
        numbers = {"value": value, "scale": scale, "offset": start, "offset_end": end}
        correction = {
            "series": series,
            "span": json.loads(self._store.span(series, period_of(time), _optional(zone))),
            "reason": reason,
            "add": add,
            "withdraw": withdraw,
            "qualifier": qualifier,
            "replicate": replicate,
            **numbers,
        }
        return self._amend(_source_of(series), {"correct": [correction]}, dry_run)

    def corrections(self, source: str, *, dropped: bool = False) -> Records[Correction]:
        """List the corrections of a source that stand, or with `dropped` all."""
        found = map(Correction._of, json.loads(self._store.corrections(source)))
        return Records(Correction, [one for one in found if dropped or one.dropped_by is None])

    def keep_correction(self, id: str) -> Report:
        """Let a contested correction stand against what the source now says."""
        return self._amend(id.rpartition(":")[0] or id, {"keep": [id]})

    def drop_correction(self, id: str) -> Report:
        """End a correction, so that the source's current values show."""
        return self._amend(id.rpartition(":")[0] or id, {"drop": [id]})

    def set_series(
        self,
        series: str,
        *,
        unit: str | None = _UNCHANGED,
        description: str | None = _UNCHANGED,
        latitude: float | None = _UNCHANGED,
        longitude: float | None = _UNCHANGED,
        tags: Sequence[str] = _UNCHANGED,
        min: float | None = _UNCHANGED,
        max: float | None = _UNCHANGED,
    ) -> Report:
        """Set what is known of a series. What is not given stays, and `None` clears.

        Readings outside `min` and `max` are flagged.
        """
        given = {
            "unit": unit,
            "description": description,
            "latitude": latitude,
            "longitude": longitude,
            "tags": tags if tags is _UNCHANGED else _listed(tags or ()),
            "min": min,
            "max": max,
        }
        known = json.loads(self._store.metadata(series))
        metadata = known | {name: value for name, value in given.items() if value is not _UNCHANGED}
        return self._amend(_source_of(series), {"describe": {"series": series, "metadata": metadata}})

    def rename(self, series: str, to: str) -> Report:
        """Give a series another name of the same source. Passes that use the old one still reach it."""
        return self._amend(_source_of(series), {"rename_series": {"from": series, "to": to}})

    def derive(
        self,
        name: str,
        series: str | None = None,
        *,
        formula: str | None = None,
        every: str | None = None,
        stat: Stat | None = None,
        zone: Zone | None = None,
        min_count: int | None = None,
    ) -> Report:
        """Make a source that follows each revision of its inputs.

        It is the `stat` of each period of the matching `series`, or a `formula` such as
        `"{weir/upper} - {weir/lower}"`.
        """
        periods = {"every": every, "stat": stat, "zone": _optional(zone), "min_count": min_count}
        return self._amend(name, {"derive": {"from": series, "formula": formula, **periods}})

    def stop_deriving(self, name: str) -> Report:
        """Make a derived source an ordinary one, which keeps its readings."""
        return self._amend(name, "stop_deriving")

    def _ingest(
        self,
        data: Data,
        source: str | None,
        options: FileOptions,
        approve: str | None,
        replace: Sequence[int | str],
        dry_run: bool,
        limit: int,
    ) -> Report:
        how = {
            "source": source,
            "author": self._author,
            "approve": approve,
            "replace": [str(one) for one in _listed(replace)],
            "dry_run": dry_run,
            "limit": limit,
        }
        return Report._of(self._store.ingest(_readable(data), flags_of(options), json.dumps(how)))

    def _amend(self, source: str, operation: object, dry_run: bool = False, limit: int = SHOWN_ROWS) -> Report:
        amendment = {"source": source, "author": self._author, "operation": operation}
        return self._checked(Report._of(self._store.amend(json_of(amendment), dry_run, limit)))

    def _checked(self, report: Report) -> Report:
        warn(report.warnings)
        if report.status == "refused" and not report.dry_run:
            raise Refused(report, lambda: self.approve(report.source, report.approve or ""))
        return report


def _readable(data: Any) -> object:
    """Give a path, bytes, or something with an Arrow stream."""
    # It cannot be one of pandas' unless that has been imported.
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series):
        from ._pandas import from_pandas

        return from_pandas(data)
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(data, polars.DataFrame | polars.LazyFrame):
        # It would hand these two types over in forms of its own.
        return data.lazy().cast({polars.Null: polars.Float64, polars.Int128: polars.Decimal(38, 0)}).collect()
    if isinstance(data, str | bytes | os.PathLike) or hasattr(data, "__arrow_c_stream__"):
        return data
    if hasattr(data, "read"):
        content = data.read()
        return content.encode() if isinstance(content, str) else content
    raise TypeError(f"a {type(data).__name__} is no path, bytes, open file or frame")


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | int) else list(values)


def _optional(zone: Zone | None) -> str | None:
    return None if zone is None else text_of(zone)


def _most(limit: int | None) -> int:
    return sys.maxsize if limit is None else limit


def _source_of(series: str) -> str:
    return series.partition("/")[0]
