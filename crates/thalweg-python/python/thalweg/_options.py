"""Keyword arguments, as the text that the command's flags would take."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timezone, tzinfo
from typing import Any, Literal, TypeAlias, TypedDict

from ._errors import InputError

Time: TypeAlias = str | date | datetime
"""An instant, or a day, month or year as the command takes it."""

Period: TypeAlias = Time | tuple[Time | None, Time | None]
"""A time, or a start and an end, of which the end is outside it."""

Zone: TypeAlias = str | tzinfo
Stat: TypeAlias = Literal["mean", "min", "max", "sum", "count", "first", "last"]


class FileOptions(TypedDict, total=False):
    """How a file or a frame is read and guarded. `thalweg ingest --help` describes each.

    `start` and `end` are `--from` and `--to`. A flag that may be repeated takes a list.
    """

    time: str | Sequence[str]
    time_format: str
    zone: Zone
    site: str | Sequence[str]
    value: str | int | Sequence[str | int]
    qualifier: str | Sequence[str]
    missing: str | float | Sequence[str | float]
    duplicates: Literal["error", "first", "last", "replicate"]
    tolerance: float
    skip_bad_rows: bool
    header: int | Literal["none"]
    sheet: str | int
    delimiter: str
    decimal: str
    encoding: str
    forget_options: bool
    window: str | tuple[Time | None, Time | None]
    at: Time
    start: Time
    end: Time
    max_loss: float
    min_loss: int
    max_gap: float
    guard_values: bool
    never_withdraw: bool


class ReadOptions(TypedDict, total=False):
    """What is read. `thalweg export --help` describes each, and `start` and `end` are `--from` and `--to`."""

    source: str
    as_of: int | Time
    first_release: bool
    versions: bool
    raw: bool
    start: Time
    end: Time
    zone: Zone
    every: str
    stat: Stat
    min_count: int
    wide: bool
    qualifiers: bool
    metadata: bool


def text_of(value: object) -> str:
    """Spell one value."""
    match value:
        case bool():
            return str(value).lower()
        case date():
            return value.isoformat()
        case timezone():
            # Such as +01:00.
            return datetime.min.replace(tzinfo=value).isoformat()[19:].replace("+00:00", "UTC")
        case _:
            return str(value)


def period_of(period: object) -> str:
    """Spell a time, or a start and an end."""
    if isinstance(period, tuple | list):
        return "..".join("" if end is None else text_of(end) for end in period)
    return text_of(period)


def flags_of(options: Mapping[str, object]) -> list[tuple[str, str]]:
    """Give each option's name with each of its values."""
    flags = []
    for name, value in options.items():
        values = value if isinstance(value, list | tuple) else [value]
        if value is None:
            continue
        elif name == "window":
            flags.append((name, period_of(value)))
        elif name == "time":
            flags.append((name, ",".join(map(text_of, values))))
        else:
            flags += [({"start": "from", "end": "to"}.get(name, name), text_of(one)) for one in values]
    return flags


def json_of(value: object) -> str:
    """Give `value` as JSON, in which times are text, and NumPy's numbers are numbers."""

    def plain(other: Any) -> object:
        if isinstance(other, date):
            return other.isoformat()
        if type(other).__module__ != "numpy":
            raise TypeError(f"a {type(other).__name__} cannot be written as JSON")
        # By its text, so that a float32 of 0.1 is 0.1.
        return float(str(other)) if other.dtype.kind == "f" and other.ndim == 0 else other.tolist()

    try:
        return json.dumps(value, allow_nan=False, ensure_ascii=False, default=plain)
    except ValueError as error:
        raise InputError(str(error)) from error
