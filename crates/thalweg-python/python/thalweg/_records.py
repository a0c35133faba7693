"""What the store answers with. Each is made from the JSON of the same thing in the HTTP API."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from ._tables import Records, escaped, printable

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Json: TypeAlias = Mapping[str, Any]
Record = TypeVar("Record", bound="DataclassInstance")


def _time(text: str | None) -> datetime | None:
    # The ends of all time lie at and just past those of `datetime`.
    return None if text is None or text.startswith(("+", "0001-01-01T00:00:00Z")) else datetime.fromisoformat(text)


def record_of(kind: type[Record], found: Json, **others: object) -> Record:
    """Fill each field from `others`, or else from the key of its name."""
    values = {**found, **others}
    fields: Json = {field.name: field.type for field in dataclasses.fields(kind)}
    return kind(
        **{name: _time(values.get(name)) if "datetime" in hint else values.get(name) for name, hint in fields.items()}
    )


@dataclass(frozen=True, slots=True)
class SeriesReport:
    """How many readings of one series a pass touched, and how many it did not."""

    series: str
    new: int
    changed: int
    withdrawn: int
    unchanged: int
    retained: int


@dataclass(frozen=True, slots=True)
class Difference:
    """A reading that a pass added, changed or withdrew."""

    series: str
    time: datetime
    replicate: int
    change: Literal["new", "changed", "withdrawn"]
    old: float | None
    new: float | None
    old_qualifier: str | None
    new_qualifier: str | None

    @classmethod
    def _of(cls, series: str, found: Json) -> Difference:
        old, new = found.get("old", {}), found.get("new", {})
        return record_of(
            cls,
            {"replicate": 0, **old, **new},
            series=series,
            change=found["change"],
            old=old.get("value"),
            new=new.get("value"),
            old_qualifier=old.get("qualifier"),
            new_qualifier=new.get("qualifier"),
        )


@dataclass(frozen=True, slots=True, repr=False)
class Report:
    """What a pass did, or would do."""

    source: str
    status: Literal["applied", "unchanged", "refused", "accepted", "rejected"]
    """`accepted` is all that a token is told which may not read the source. Its counts are then 0."""
    number: int | None
    """The number of the pass, if one was recorded."""
    dry_run: bool
    new: int
    changed: int
    withdrawn: int
    unchanged: int
    retained: int
    """Stored readings that were kept because their cells could not be read."""
    series: Records[SeriesReport]
    differences: Records[Difference]
    """The first of each series. `Database.diff` gives all."""
    warnings: list[str]
    reasons: list[str]
    """What the guards hold against it."""
    approve: str | None
    """The token that lets it through, if it is refused."""
    corrections: list[str]
    """The ids of the corrections that it made, or that it contests."""

    @classmethod
    def _of(cls, text: str) -> Report:
        found = {"dry_run": False, "reasons": [], "corrections": [], **json.loads(text)}
        series = [record_of(SeriesReport, one, series=one["name"]) for one in found["series"]]
        differences = [
            Difference._of(one["name"], each) for one in found["series"] for each in one.get("differences", [])
        ]
        return record_of(
            cls,
            found,
            number=found["pass"],
            series=Records(SeriesReport, series),
            differences=Records(Difference, differences),
        )

    def _lines(self) -> list[str]:
        outcome = "would be " if self.dry_run else "" if self.number is None else f"pass {self.number} "
        return [
            f"{self.source}: {outcome}{self.status}",
            *(f"refused: {reason}" for reason in self.reasons if self.status == "refused"),
            *(f"warning: {warning}" for warning in self.warnings),
        ]

    def _tables(self) -> list[Any]:
        tables = [self.series._table()] if self.series else []
        if self.differences and self.changed + self.withdrawn > 0:
            tables.append(self.differences._table(self.new + self.changed + self.withdrawn))
        return tables

    def __repr__(self) -> str:
        return "\n\n".join(["\n".join(map(printable, self._lines())), *(one.text() for one in self._tables())])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escaped(line)}</p>" for line in self._lines())
        return lines + "".join(one.html() for one in self._tables())


@dataclass(frozen=True, slots=True)
class Pass:
    """One version of a source, or a refusal. Its `number` is what `as_of` and `undo` take."""

    number: int
    status: str
    at: datetime
    published_at: datetime | None
    label: str | None
    cause: str
    author: str | None
    new: int
    changed: int
    withdrawn: int
    reasons: list[str]


@dataclass(frozen=True, slots=True)
class Source:
    """A source, with the numbers of the refusals that stand and the count of its contested corrections."""

    name: str
    last_pass: int | None
    last_new_at: datetime | None
    refusals: list[int]
    contested: int
    is_derived: bool


@dataclass(frozen=True, slots=True)
class Series:
    """A series and what is known of it. Values outside `min` and `max` are flagged."""

    name: str
    readings: int
    first: datetime | None
    last: datetime | None
    unit: str | None
    description: str | None
    latitude: float | None
    longitude: float | None
    tags: list[str]
    min: float | None
    max: float | None


@dataclass(frozen=True, slots=True)
class Step:
    """What a pass made of a reading. `correction`, `author` and `reason` are of the corrections over it."""

    time: datetime
    replicate: int
    change: Literal["new", "changed", "withdrawn", "corrected", "flagged", "restored"]
    value: float | None
    qualifier: str | None
    number: int
    """The number of the pass."""
    label: str | None
    at: datetime | None
    correction: str | None
    author: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class Correction:
    """A person's change to the readings from `start` up to `end`. It is contested if the source has changed any."""

    id: str
    series: str
    start: datetime | None
    end: datetime | None
    value: float | None
    withdraw: bool
    scale: float | None
    offset: float | None
    offset_end: float | None
    qualifier: str | None
    contested: bool
    reason: str
    author: str | None
    at: datetime
    dropped_by: int | None

    @classmethod
    def _of(cls, found: Json) -> Correction:
        own = {"withdraw": False, **found["correction"]}
        start, end = own["span"]["from"], own["span"]["to"]
        return record_of(cls, found, **own, start=start, end=end, contested=found["contested"] > 0)


@dataclass(frozen=True, slots=True)
class Event:
    """One entry of the log."""

    offset: int
    stream: str
    key: str | None
    payload: Any
    created_at: datetime
    parent: int | None

    @classmethod
    def _of(cls, found: Json) -> Event:
        return record_of(cls, found, created_at=datetime.fromtimestamp(found["created_at"], UTC).isoformat())


@dataclass(frozen=True, slots=True)
class Job:
    """One attempt at a unit of work. The first has 1 for its `attempt`."""

    id: str
    attempt: int
    key: str | None
    body: bytes

    @property
    def payload(self) -> Any:
        """The body, read as JSON."""
        return json.loads(self.body)


@dataclass(frozen=True, slots=True)
class Worked:
    """How many attempts of a worker succeeded, and how many failed."""

    done: int
    failed: int


@dataclass(frozen=True, slots=True)
class Depth:
    """How many units of a feed are in each state, and whether workers get none of them."""

    ready: int
    delayed: int
    blocked: int
    in_flight: int
    dead: int
    is_paused: bool
