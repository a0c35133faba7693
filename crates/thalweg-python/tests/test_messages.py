import threading

import pytest

import thalweg
from conftest import command


def offsets(events):
    return [event.offset for event in events]


def test_a_follower_gets_what_is_stored_and_then_what_comes(db):
    db.publish("gauges/weir", {"stage": 1.5, "note": "é"}, key="weir")
    db.publish("other", None)
    events = db.follow("gauges/*")
    first = next(events)
    assert (first.offset, first.key, first.payload) == (1, "weir", {"stage": 1.5, "note": "é"})
    publisher = threading.Thread(target=command, args=("publish", "gauges/well", "7"))
    publisher.start()
    assert next(events).payload == 7
    publisher.join()
    assert (db.head(), list(db.follow(after=3, timeout=0))) == (3, [])
    assert [offsets(db.follow(consumer=name, timeout=0)) for name in [None, "c", "c"]] == [[1, 2, 3], [1, 2, 3], []]
    with pytest.raises(thalweg.InputError):
        db.publish("other", float("nan"))


def test_a_consumer_gets_again_the_event_at_which_its_loop_was_left(db):
    for number in range(3):
        db.publish("a", number)
    for event in db.follow("a", consumer="c"):
        if event.offset == 2:
            break
    events = db.follow("a", consumer="c")
    assert offsets([next(events), next(events)]) == [2, 3]


def test_a_worker_retries_buries_and_keeps_the_order_of_a_key(db):
    for name in ["flaky", "after", "hopeless", "wrong"]:
        db.push("f", name, key="k" if name in ("flaky", "after") else None)
    assert db.push("f", b'"raw"', unique_key="u") == db.push("f", "twin", unique_key="u")
    done = []

    def handle(job):
        assert threading.current_thread() is threading.main_thread()
        if job.payload == "wrong":
            raise thalweg.GiveUp("no such gauge")
        if job.payload == "hopeless" or (job.payload, job.attempt) == ("flaky", 1):
            raise KeyError(job.attempt)
        done.append(job.payload)

    assert db.work("f", handle, until_empty=True, attempt_cap=2, backoff=0.001) == thalweg.Worked(3, 4)
    assert [name for name in done if name != "raw"] == ["flaky", "after"]
    dead = command("feed", "dead", "f").stdout
    assert "KeyError: 2" in dead and "GiveUp: no such gauge" in dead


def test_a_worker_runs_the_routes_into_its_feed(weir):
    command("route", "add", "r", "ingest/*", "f")
    changed = []
    weir.work("f", lambda job: changed.append(job.payload["series"]), until_empty=True)
    assert sorted(changed) == ["weir/stage"] * 2 + ["weir/water"] * 2


def test_a_unit_that_is_interrupted_or_not_run_costs_no_attempt(db):
    db.push("f", 1)

    def interrupt(job):
        raise KeyboardInterrupt

    class Awaitable:
        def __await__(self):
            yield

    for handler, error in [(interrupt, KeyboardInterrupt), (lambda job: Awaitable(), TypeError)]:
        with pytest.raises(error):
            db.work("f", handler)
        assert db.depth("f").in_flight == 0
    attempts = []
    db.work("f", lambda job: attempts.append(job.attempt), until_empty=True)
    assert attempts == [1]


def test_closing_ends_the_followers_and_workers_of_other_threads(db):
    db.publish("a", 1), db.push("f", 1)
    busy = threading.Semaphore(0)
    threads = [
        threading.Thread(target=lambda: [busy.release() for _ in db.follow()]),
        threading.Thread(target=db.work, args=("f", lambda job: busy.release())),
    ]
    [thread.start() for thread in threads]
    assert busy.acquire(timeout=60) and busy.acquire(timeout=60)
    db.close()
    assert [thread.join(60) or thread.is_alive() for thread in threads] == [False, False]


def test_a_new_consumer_of_a_trimmed_log_begins_at_the_oldest_only_if_told(db):
    for number in range(3):
        db.publish("a", number)
    command("trim", "a", "--through", "1")
    with pytest.raises(thalweg.Error, match="trimmed"):
        list(db.follow("a", consumer="late", timeout=0))
    for expected in [[1, 2], []]:
        assert [event.payload for event in db.follow("a", consumer="late", oldest=True, timeout=0)] == expected
    assert list(db.follow("a", consumer="late", timeout=0)) == []
