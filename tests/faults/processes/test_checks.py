"""The checker passes what the guarantees allow, and reports each kind of anomaly in a history that is doctored."""

import pytest

from tests.faults.processes.checks import Kind, check
from tests.faults.processes.history import (
    Acked,
    Dead,
    Declared,
    Found,
    Joined,
    Processed,
    Refused,
    ReplayAsked,
    ReplayBegan,
    Sent,
    Stood,
    Trouble,
)

SENT = [Sent(f"w/{number}") for number in range(4)]


def log(*numbers):
    return [Found(f"w/{number}", ("t", 0, offset)) for offset, number in enumerate(numbers) if number is not None]


def got(*offsets, by="a", replayed=False):
    return [Processed("g", by, 0, offset, f"w/{offset}", replayed) for offset in offsets]


def stood(offset, replaying=False):
    return Stood("g", 0, offset, replaying)


def dead(offset):
    return Dead("g", 0, offset, f"w/{offset}")


def group(kind, *events):
    return [Declared("g", "t", kind), Joined("g", "a"), *events, *log(0, 1, 2)]


def stream(*events):
    return group("at-least-once", *events)


NEWCOMER = Joined("g", "b")
REPLAY = [*got(0, 1, 2), stood(3), ReplayAsked("g", 0, 1), ReplayBegan("g", 3)]

ALLOWED = {
    "records in doubt, stored or not": [Acked("w/0", ("t", 0, 0)), Refused("w/3"), *log(0, 1)],
    "what was not stored comes again": stream(*got(0, 1), stood(1), NEWCOMER, *got(1, 2, by="b")),
    "a thawed member goes on for a while": stream(*got(0), NEWCOMER, *got(0, 1, 2, by="b"), stood(3), *got(1)),
    "a replay": stream(*REPLAY, stood(3, True), NEWCOMER, *got(1, 2, by="b", replayed=True)),
    "a rewind": group("kafka", *REPLAY, *got(1, 2)),
    "a replay whose answer was lost": stream(*REPLAY[:-1]),
    "at most once drops a record": group("at-most-once", *got(0, 2)),
    "a job runs twice, and another dies": group("work", *got(0, 0, 2), stood(3), dead(1)),
}

DOCTORED = {
    "an acknowledged record is missing": (Kind.LOST, [Acked("w/1"), *log(0)]),
    "an acknowledged place is empty": (Kind.LOST, [Acked("w/0", ("t", 1, 0)), *log(0)]),
    "a record that was read is missing": (Kind.LOST, stream(*got(0, 1, 2, 3))),
    "a writer's records have a hole": (Kind.LOST, log(0, 2)),
    "a retry is stored": (Kind.DUPLICATE, log(0, 1, 0)),
    "at most once delivers twice": (Kind.DUPLICATE, group("at-most-once", *got(0, 1), NEWCOMER, *got(1, by="b"))),
    "a job dies twice": (Kind.DUPLICATE, group("work", *got(0, 2), dead(1), dead(1))),
    "an offset is given twice": (Kind.TWO_VALUES, [Acked("w/1", ("t", 0, 0)), *log(0, 1)]),
    "a reader sees another value": (Kind.TWO_VALUES, stream(*got(0, 1), Processed("g", "a", 0, 2, "w/0"))),
    "a writer's records change places": (Kind.REORDERED, log(0, 2, 1)),
    "a key's jobs change places": (Kind.REORDERED, group("work", *got(0, 2, 1))),
    "a read passes an offset": (Kind.SKIPPED, log(0, None, 1)),
    "a loop passes a record": (Kind.SKIPPED, stream(*got(0, 2, 1))),
    "a group never gets the last record": (Kind.SKIPPED, group("kafka", *got(0, 1))),
    "an offset is stored too early": (Kind.SKIPPED, stream(*got(0), stood(2), *got(1, 2))),
    "a replay leaves a record out": (Kind.SKIPPED, stream(*REPLAY, *got(2, replayed=True))),
    "a stored offset goes back": (Kind.MOVED_BACK, stream(*got(0, 1, 2), stood(3), stood(2))),
    "a newcomer starts too early": (Kind.MOVED_BACK, stream(*got(0, 1), stood(2), NEWCOMER, *got(1, 2, by="b"))),
    "a replay starts too early": (Kind.MOVED_BACK, group("kafka", *REPLAY, NEWCOMER, *got(0, 1, 2, by="b"))),
    "a replay comes back": (Kind.MOVED_BACK, group("kafka", *REPLAY, *got(1, 2), stood(3), NEWCOMER, *got(2, by="b"))),
    "a job is forgotten": (Kind.UNFINISHED, group("work", *got(0), dead(1))),
    "a refused record is stored": (Kind.UNEXPECTED, [Refused("w/0"), *log(0)]),
    "a record that nobody sent": (Kind.UNEXPECTED, log(9)),
    "a process fails": (Kind.TROUBLE, [Trouble("it ended")]),
}


@pytest.mark.parametrize("events", ALLOWED.values(), ids=ALLOWED)
def test_what_is_allowed_is_not_reported(events):
    assert check(SENT + events) == []


@pytest.mark.parametrize(("kind", "events"), DOCTORED.values(), ids=DOCTORED)
def test_an_anomaly_is_reported_as_what_it_is(kind, events):
    assert {each.kind for each in check(SENT + events)} == {kind}
