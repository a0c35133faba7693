"""What is raised, and what is warned of."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._records import Report


class Error(Exception):
    """Any failure of Thalweg's. Its message is the command's, so `--time-format` in it is `time_format=`."""


class InputError(Error, ValueError):
    """The file, the frame or the call makes no sense or is ambiguous. Nothing was changed."""


class StoreError(Error):
    """The store cannot be opened or reached, has failed, or does not allow the call."""


class Refused(Error):
    """A guard has stopped a pass, so no reading was changed. The refusal stands until someone decides on it."""

    report: Report
    """What the pass would have done, and in `reasons` what is held against it."""

    def __init__(self, report: Report, approve: Callable[[], Report] | None = None) -> None:
        reasons = "".join(f"\nrefused: {reason}" for reason in report.reasons)
        super().__init__(
            f"{report.source}: refused{reasons}\nNo reading was changed. If the source is right, call "
            f"approve() on this exception, or db.approve({report.source!r}, {report.approve!r})"
        )
        self.report = report
        self._approve = approve

    def approve(self) -> Report:
        """Let the pass through, just as it was refused."""
        if self._approve is None:
            raise InputError("this refusal has no store here; give its token to Database.approve")
        return self._approve()

    def __reduce__(self) -> tuple[Any, ...]:
        return Refused, (self.report,)


class GiveUp(Exception):
    """Raise this in a handler to make its unit a dead letter at once."""


class ThalwegWarning(UserWarning):
    """Something that a person should know, though it stopped nothing."""


def warn(messages: Iterable[str]) -> None:
    """Warn of each, at the first line that is not this package's."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, ThalwegWarning, stacklevel=level)
