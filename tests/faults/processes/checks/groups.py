"""What each group processed, against the log and the group's stored offsets."""

from collections import Counter, defaultdict

from tests.faults.processes.checks.anomaly import Anomaly, Kind
from tests.faults.processes.history import Dead, Declared, Found, Joined, Processed, ReplayAsked, ReplayBegan, Stood


def check_groups(events):
    by_group, log = defaultdict(list), defaultdict(dict)
    for event in events:
        if type(event) is Found:
            log[event.place[0]][event.place[1:]] = event.name
        elif group := getattr(event, "group", None):
            by_group[group].append(event)
    for declared, *own in by_group.values():
        assert type(declared) is Declared
        for check in _CHECKS[declared.kind]:
            for kind, what in check(own, log[declared.topic], declared.kind):
                yield Anomaly(kind, f'group "{declared.group}": {what}')


def _nothing_is_passed(events, log, kind):
    """At every moment, all that is before a stored offset, or before a record in a loop, has been processed."""
    ended = {(each.partition, each.offset) for each in events if type(each) is Dead}
    unprocessed = defaultdict(int)
    for event in events:
        if type(event) is Stood or (type(event) is Processed and kind != "work"):
            partition, start = event.partition, unprocessed[event.partition]
            if passed := [each for each in range(start, event.offset) if (partition, each) not in ended]:
                who = "its stored offset" if type(event) is Stood else event.member
                yield Kind.SKIPPED, f"{who} went to {partition}:{event.offset} before {passed[0]} was processed"
            unprocessed[partition] = max(start, event.offset)
        if type(event) is Processed:
            ended.add((event.partition, event.offset))
    for partition, offset in sorted(log.keys() - ended):
        what = f"{log[partition, offset]} at {partition}:{offset} was never processed"
        yield Kind.UNFINISHED if kind == "work" else Kind.SKIPPED, what


def _nothing_moves_back(events, log, kind):
    """A frozen member may go on with what it had fetched, so a member is held to the offsets of when it joined."""
    stored, floor, floors, replays = defaultdict(int), defaultdict(int), {}, {}
    for event in events:
        match event:
            case Joined(member=member):
                floors[member] = floor.copy()
            case Stood(_, partition, offset, replaying):
                if offset < stored[partition]:
                    yield Kind.MOVED_BACK, f"its stored offset went from {partition}:{stored[partition]} to {offset}"
                stored[partition] = offset
                floor[partition] = min(offset, replays.get(partition, offset)) if replaying else offset
            case ReplayAsked(_, partition, start):
                replays[partition] = start
                for each in floor, *floors.values():
                    each[partition] = min(each[partition], start)
            case Processed(_, member, partition, offset) if offset < (lowest := floors[member][partition]):
                floors[member][partition] = offset
                yield (
                    Kind.MOVED_BACK,
                    f"{member} got {partition}:{offset}, having joined when the group was at {lowest}",
                )


def _replays_are_whole(events, log, kind):
    asked, owed, again = None, range(0), set()
    for event in [*events, None]:
        match event:
            case ReplayAsked() | None:
                if missed := sorted(set(owed) - again):
                    yield (
                        Kind.SKIPPED,
                        f"the replay from {asked.partition}:{asked.start} left out {missed[0]}",
                    )
                asked, owed, again = event, range(0), set()
            case ReplayBegan(until=until):
                owed = range(asked.start, until)
            case Processed() if asked and event.partition == asked.partition and (event.replayed or kind == "kafka"):
                again.add(event.offset)


def _nothing_comes_twice(events, log, kind):
    places = Counter((type(each), each.partition, each.offset) for each in events if type(each) in (Processed, Dead))
    for (how, partition, offset), count in places.items():
        if count > 1 and (how is Dead or kind == "at-most-once"):
            yield Kind.DUPLICATE, f"{partition}:{offset} was {how.__name__.lower()} {count} times"


def _keys_run_in_order(events, log, kind):
    """A job's key is its writer."""
    ended = {each.name for each in events if type(each) is Dead}
    for event in events:
        if type(event) is Processed and event.name == log.get((event.partition, event.offset)):
            writer, number = event.name.split("/")
            if int(number) and (earlier := f"{writer}/{int(number) - 1}") not in ended:
                yield Kind.REORDERED, f"{event.name} was done before {earlier}"
            ended.add(event.name)


_CHECKS = {
    "at-least-once": [_nothing_is_passed, _nothing_moves_back, _replays_are_whole],
    "kafka": [_nothing_is_passed, _nothing_moves_back, _replays_are_whole],
    "at-most-once": [_nothing_moves_back, _nothing_comes_twice],
    "work": [_nothing_is_passed, _nothing_moves_back, _nothing_comes_twice, _keys_run_in_order],
}
