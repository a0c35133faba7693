"""The log and the feeds of a store."""

import json
import logging
from collections.abc import Callable, Generator
from datetime import timedelta

from . import _native
from ._errors import GiveUp
from ._options import json_of
from ._records import Depth, Event, Job, Worked, record_of

_log = logging.getLogger("thalweg")


def _duration(time: float | timedelta) -> timedelta:
    return time if isinstance(time, timedelta) else timedelta(seconds=time)


class Messages:
    """The half of `Database` that is not about readings."""

    _store: _native.Database

    def publish(self, stream: str, payload: object, *, key: str | None = None) -> int:
        """Add an event whose payload is `payload` as JSON, and return its offset once it is durable."""
        return self._store.publish(stream, json_of(payload), key)

    def head(self) -> int:
        """Give the offset of the last event, after which only new ones follow."""
        return self._store.head()

    def follow(
        self,
        streams: str = "*",
        *,
        after: int | None = None,
        consumer: str | None = None,
        oldest: bool = False,
        timeout: float | timedelta | None = None,
    ) -> Generator[Event, None, None]:
        """Yield the events of the matching streams: first those stored, and then each as it is published.

        It begins after the offset `after`, or else at the oldest event. It ends when the store is closed, or
        once it has had all and no more has come for `timeout` seconds.
        A `consumer` is a name under which the store keeps the place. An event counts as
        dealt with when the next is asked for, so the one at which a loop is left comes again. A new
        consumer is refused if some of its events are trimmed, unless it may begin at the `oldest` that is kept.
        """
        follower = self._store.follow(streams, after, consumer, oldest)
        patience = None if timeout is None else _duration(timeout)
        try:
            while found := json.loads(follower.next(patience)):
                yield Event._of(found)
                follower.commit(found["offset"])
        finally:
            follower.close()

    def push(
        self,
        feed: str,
        payload: object,
        *,
        id: str = "unit",
        delay: float | timedelta = 0,
        key: str | None = None,
        unique_key: str | None = None,
        priority: int = 0,
    ) -> int:
        """Add a unit of work, and return its number. Its body is `payload` as JSON, unless that is bytes.

        Units with the same `key` are worked one at a time, in order. One with the `unique_key` of a unit that
        is still waiting is dropped, and gives that one's number.
        """
        body = payload if isinstance(payload, bytes) else json_of(payload).encode()
        return self._store.push(feed, (id, body), _duration(delay), (key, unique_key, priority))

    def depth(self, feed: str) -> Depth:
        """Count the units of a feed."""
        return record_of(Depth, json.loads(self._store.depth(feed)))

    def work(
        self,
        feed: str,
        handler: Callable[[Job], object],
        *,
        until_empty: bool = False,
        attempt_cap: int = 10,
        backoff: float | timedelta = 1,
    ) -> Worked:
        """Call `handler` on this thread for each unit of a feed, and run the routes into that feed.

        A unit is done when the handler returns. If that raises, the failure is logged and the unit comes again
        after `backoff`, which doubles. After `attempt_cap` attempts, or at `GiveUp`, it is a dead letter.
        It runs until the store is closed, or Ctrl-C hands the unit back, or with `until_empty` no unit is left.
        """
        if not callable(handler):
            raise TypeError("the handler must be a function")
        worker = self._store.work(feed, until_empty, attempt_cap, _duration(backoff))
        try:
            while True:
                text, body = worker.next(False)
                news = json.loads(text)
                if "job" in news:
                    worker.finish(*_attempt(handler, record_of(Job, news["job"], body=body)))
                elif "route_failed" in news:
                    _log.warning("%s", news["route_failed"])
                else:
                    return record_of(Worked, news["ended"])
        finally:
            worker.next(True)


def _attempt(handler: Callable[[Job], object], job: Job) -> tuple[str | None, bool]:
    """Give why it failed, if it did, and whether that is final."""
    try:
        result = handler(job)
    except Exception as error:
        _log.exception("attempt %d at unit %r failed", job.attempt, job.id)
        reason = f"{type(error).__name__}: {error}".encode(errors="backslashreplace").decode()
        return reason, isinstance(error, GiveUp)
    if hasattr(result, "__await__"):
        raise TypeError("the handler is async, and so has not run; wrap it in asyncio.run")
    return None, False
