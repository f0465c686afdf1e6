"""A stream group's places in one topic: offsets, leases and replays."""

from collections import defaultdict
from dataclasses import dataclass

from segments.span import Span
from tests.faults.simulation.model.promises import DAY, Promise, require


@dataclass
class Place:
    low: int = 0  # the stored offset is in this range, which only a doubt widens
    high: int | None = None  # None while it is wherever the partition started when the group came to it
    owed: Span | None = None  # what a replay must still deliver
    owed_since: float = 0
    may_replay: bool = False
    member: str = ""  # of the latest lease that anyone was told of
    epoch: int = -1
    replay: bool = False
    told: float = 0
    ended: bool = True


class Stream:
    def __init__(self, name, topic, counts):
        self._name, self._topic, self._counts = f"{name} on {topic.name}", topic, counts
        self.places = defaultdict(Place)

    def observe(self, partition, offset, now):
        place = self.places[partition]
        if place.high is None:
            self._topic.starts_at(partition, offset, now)
            place.high = offset
        detail = "Group {} is at {} in partition {}, not from {} to {}."
        values = self._name, offset, partition, place.low, place.high
        require(place.low <= offset <= place.high, Promise.DURABLE, detail, *values)
        place.low = place.high = offset

    def leased(self, member, lease, now):
        cursor = lease.cursor
        place, where = self.places[cursor.partition], f"Partition {cursor.partition} of group {self._name}"
        if lease.epoch <= place.epoch:
            same = (lease.epoch, member, False) == (place.epoch, place.member, place.ended)
            require(same, Promise.FENCED, "{} was leased again under the old epoch {}.", where, lease.epoch)
        else:
            self._counts["partitions handed over"] += place.member not in ("", member)
            place.member, place.epoch, place.ended, place.told = member, lease.epoch, False, now
        place.replay, owed = lease.replay, place.owed
        if lease.replay:
            fits = not owed or (cursor.until >= owed.until and cursor.span._replace(until=owed.until) == owed)
            require(place.may_replay and fits, Promise.REPLAYED, "{} replays {}, not {}.", where, cursor.span, owed)
            place.owed = cursor.span
            return
        self.observe(cursor.partition, cursor.offset, now)
        if not lease.revoked:
            require(not owed, Promise.REPLAYED, "{} goes on without its replay of {}.", where, owed)
            place.may_replay = False

    def committed(self, member, offset, processed, now):
        """`processed` says when the member's program last finished each record."""
        place = self.places[offset.partition]
        current = (member, offset.epoch, False) == (place.member, place.epoch, place.ended)
        require(current, Promise.FENCED, "Group {} took {} from a lease that had ended.", self._name, offset)
        span = (place.owed if place.replay else Span(place.high)) or Span(offset.offset)
        for at in range(span.offset, offset.offset):
            entry = self._topic.entry((offset.partition, at))
            if span.since <= (entry.time or 0) < span.before and not self._topic.may_be_gap(entry, now):
                detail = "Group {} passed {}:{} without processing it."
                require(
                    processed.get(entry.time, -1) >= place.told,
                    Promise.NO_GAP,
                    detail,
                    self._name,
                    offset.partition,
                    at,
                )
        if not place.replay:
            place.low, place.high = max(place.low, offset.offset), max(place.high, offset.offset)
        elif place.owed and offset.offset < span.until:
            place.owed = span._replace(offset=max(span.offset, offset.offset))
        elif place.owed:
            place.owed, place.may_replay, place.ended = None, False, True
            self._counts["replays finished"] += 1
        place.ended |= offset.release

    def left(self, member):
        for place in self.places.values():
            place.ended |= place.member == member

    def seek(self, request, move, now):
        place = self.places[move.partition]
        if request.to.kind != "available":
            self.observe(move.partition, move.was, now)
            place.low = place.high = move.to
            place.owed, place.may_replay, place.ended = None, False, True
        elif place.may_replay:
            self._topic.loosen(now)
            place.high, place.owed = max(place.high, self._topic.logs[move.partition].loose), None
        else:
            self.observe(move.partition, move.was, now)
            if move.to != move.was:
                self._topic.starts_at(move.partition, move.to, now)
                place.low = place.high = move.to
                place.ended = True

    def replay(self, span, move, began, now):
        place = self.places[move.partition]
        self.observe(move.partition, move.was, now)
        place.low = place.high = max(move.was, move.gone)
        first, end = (move.to, move.until) if move.to < move.until else (min(span.until, move.was),) * 2
        for at in range(span.offset, max(first, min(span.until, move.was))):
            wanted = span.since <= (self._topic.entry((move.partition, at)).time or 0) < span.before
            if wanted and not first <= at < end and not self._topic.may_be_gone((move.partition, at), now):
                require(False, Promise.REPLAYED, "The replay of {} leaves out {}:{}.", self._name, move.partition, at)
        place.owed = span._replace(offset=first, until=end) if first < end else None
        place.owed_since, place.may_replay = began, True
        place.ended |= place.replay

    def cancel(self):
        for place in self.places.values():
            place.owed, place.may_replay = None, False
            place.ended |= place.replay

    def lose(self, partition, start, now):
        """Retention waits for a replay for a day."""
        place = self.places[partition]
        if place.owed and place.owed.offset < start:
            held = now - place.owed_since < DAY
            require(not held, Promise.KEPT, "Retention took what group {} had to replay: {}.", self._name, place.owed)

    def doubt_commit(self, offset):
        place = self.places[offset.partition]
        if offset.epoch == place.epoch and place.replay:
            place.owed = None
        elif offset.epoch == place.epoch:
            place.high = max(place.high, offset.offset)

    def doubt(self):
        for partition in range(self._topic.settings.partitions):
            place = self.places[partition]
            place.low, place.high, place.owed, place.may_replay = 0, self._topic.end(partition), None, True

    def unfinished(self):
        places = [(number, self.places[number], len(log.entries)) for number, log in self._topic.logs.items()]
        return [f"{self._name} at {number}:{at.low}" for number, at, end in places if at.low < end or at.owed]
