"""Where an append's records must go, and what clients may say of that."""

from tests.faults.simulation.model.promises import DAY, Promise, require
from tests.faults.simulation.model.records import entries_of


class Appends:
    def __init__(self, counts, erasures):
        self._counts = counts
        self._erasures = erasures
        self._told = {}  # by time: the places that the broker has named
        self._refused = set()
        self._follows = {}  # by time, for the records of producers: the one that was sent before
        self._last = {}  # the latest time in each partition from each of those

    def queued(self, time, after):
        self._follows[time] = after

    def answered(self, topic, exchange):
        times = []
        for part, placed in zip(exchange.request.parts, exchange.result, strict=True):
            offset = placed.offset
            for index, entry in enumerate(entries_of(part, exchange.began)):
                place = placed.known.get(index) or (part.partition, offset)
                if index in placed.known:
                    self._check_known(topic, entry, place)
                else:
                    self._check_placed(topic, entry, place, exchange)
                    offset += 1
                self._told.setdefault(entry.time, []).append(place)
                times.append(entry.time)
        for before in filter(None, map(self._follows.get, times)):
            require(before in self._told, Promise.ORDER, "A producer went on without its record {}.", before)

    def store(self, topic, partition, entry, exchange, now):
        if entry.time in topic.places:  # a producer is remembered for a day
            first = topic.places[entry.time]
            forgotten = now - topic.entry(first).arrived > DAY
            require(forgotten, Promise.ONCE, "{} of {} was stored again by a retry.", first, topic.name)
        else:
            if entry.id in topic.ids:
                first = topic.entry(topic.ids[entry.id])
                forgotten = first.erasable or now - first.arrived > 7 * DAY
                require(forgotten, Promise.ONCE, "The id {} was stored twice in {}.", entry.id, topic.name)
            source = topic, partition, exchange.client
            ordered = entry.time > self._last.get(source, 0) or entry.time not in self._follows
            require(ordered, Promise.ORDER, "The record of time {} was overtaken in {}.", entry.time, topic.name)
            self._last[source] = entry.time
        require(entry.time not in self._refused, Promise.WHOLE, "The refused record {} was stored.", entry.time)
        entry.erasable = self._erasures.cover(topic.name, entry.key)
        topic.add(partition, entry, now)
        self._counts["records stored"] += 1

    def confirmed(self, time, place=None):
        """A client has told its program that a record is stored."""
        told = self._told.get(time, [])
        detail = "A client says that record {} is stored, at {}. The broker said {}."
        require(place in told if place else told, Promise.DURABLE, detail, time, place, told)

    def refused(self, topic, time, now):
        """After a day the broker no longer knows a retry from a first try."""
        stored = topic and time in topic.places and now - topic.entry(topic.places[time]).arrived <= DAY
        require(not stored, Promise.WHOLE, "A client says that the stored record {} is not.", time)
        self._refused.add(time)

    def _check_known(self, topic, entry, place):
        """The reply to a retry gives no offset for a first record whose id has been forgotten since."""
        firsts = [each for _, each in topic.all()] if place[1] == -1 else filter(None, [topic.entry(place)])
        same = any(not first.time or (entry.id and first.id == entry.id) for first in firsts)
        require(same, Promise.TRUE, "The id {} is said to be at {} of {}.", entry.id, place, topic.name)
        self._counts["ids recognised"] += 1

    def _check_placed(self, topic, entry, place, exchange):
        if there := topic.entry(place):
            detail = "{} of {} was given to the records of times {} and {}."
            require(there.time in (None, entry.time), Promise.TRUE, detail, place, topic.name, there.time, entry.time)
            self._counts["retries recognised"] += 1
        else:
            detail = "An append to {} was put at {}, and the end is {}."
            require(place[1] == topic.end(place[0]), Promise.WHOLE, detail, topic.name, place, topic.end(place[0]))
            self.store(topic, place[0], entry, exchange, exchange.now)
