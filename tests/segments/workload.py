"""A seeded user of a store, who keeps a model of what it has been promised."""

from random import Random
from typing import NamedTuple

from segments import retention
from segments.compaction import Pass
from segments.rewrite import Scanner
from segments.span import LATEST, Span
from tests.segments.folder import Folder, files, records

JOURNAL_SIZE = 32 * 1024
SEGMENT_SIZE = 1500
LARGE = 70_000  # more than a block, so that the index gains an entry


class Log(NamedTuple):
    start: int = 0
    values: tuple[bytes | None, ...] = ()  # None where compaction has left a gap

    @property
    def end(self):
        return self.start + len(self.values)


class State(NamedTuple):
    notes: tuple[bytes, ...]
    logs: dict[tuple[str, int], Log]

    def __repr__(self):
        logs = {f"{topic[-4:]}-{number}": (log.start, log.end) for (topic, number), log in self.logs.items()}
        return f"{len(self.notes)} notes and {logs}"


NOTHING = State((), {})


def key_of(value):
    return bytes([value[0] % 4])


class Workload:
    """`allowed` holds the states that a recovery may find: the last acknowledged, and each whole commit under way."""

    def __init__(self, disk, seed=0, allowed=(NOTHING,)):
        self.disk = disk
        self.allowed = list(allowed)
        self._random = Random(seed)
        self._topics = [self._new_topic(), self._new_topic()]
        self._now = 0

    def successor(self, disk):
        """The next process, which is owed the same."""
        return Workload(disk, self.disk.steps, self.allowed)

    def recover(self):
        self._store = Folder(self.disk, JOURNAL_SIZE)
        self._owed = self._compacting = None
        self._state = self._observe()
        assert self._state in self.allowed, f"found {self._state}, and not one of {self.allowed}"
        self.allowed = [self._state]  # readers have seen it now
        segments = [each for parts in self._store.topics.values() for part in parts.values() for each in part.segments]
        assert len(files(self.disk, ".log")) == len(segments), "deleted records are back on the disk"

    def carry_on(self):
        """Recover, then add to a partition that was there, whose offsets must go on from where they were."""
        self.recover()
        self._append(*min(self._state.logs, default=(self._topics[0], 0)), size=20)
        self._commit()

    def run(self, count):
        self.recover()
        actions = {
            self._append_anywhere: 10,
            self._note: 3,
            self._commit: 5,
            self._trim: 2,
            self._compact: 5,
            self._upkeep: 4,
            self._checkpoint: 2,
            self._delete_topic: 1,
            self._idle: 1,
            self._reopen: 1,
        }
        deck = [action for action, share in actions.items() for _ in range(share)]
        for number in range(count):
            if number % len(deck) == 0:
                self._random.shuffle(deck)
            self._now += 1
            deck[number % len(deck)]()
        self._commit()

    def _observe(self):
        logs = {}
        for topic, partitions in self._store.topics.items():
            for number, partition in partitions.items():
                if partition.end:
                    found = records(partition)
                    values = {record.offset: record.value for record in found}
                    assert [record.offset for record in found] == sorted(values)
                    offsets = range(partition.start.offset, partition.end)
                    logs[topic, number] = Log(offsets.start, tuple(map(values.get, offsets)))
                    if found:
                        assert records(partition, Span(found[-1].offset))[-1].value == found[-1].value
        return State(tuple(self._store.notes), logs)

    def _new_topic(self):
        return self._random.randbytes(16).hex()

    def _set(self, place, log):
        self._state = self._state._replace(logs=self._state.logs | {place: log})

    def _append_anywhere(self):
        size = self._random.choices([20, 600, 3000, LARGE], [10, 10, 3, 1])[0]
        self._append(self._random.choice(self._topics), self._random.randrange(2), size)

    def _append(self, topic, number, size):
        log = self._state.logs.get((topic, number), Log())
        assert self._store.partition(topic, number).end == log.end, "an offset is given out twice, or skipped"
        values = [self._random.randbytes(size), *(self._random.randbytes(9) for _ in range(self._random.randrange(3)))]
        place = {"topic": topic, "number": number, "segment_size": SEGMENT_SIZE, "segment_age": 25}
        self._store.add(values, keys=list(map(key_of, values)), now=self._now, **place)
        self._set((topic, number), log._replace(values=(*log.values, *values)))

    def _note(self):
        note = self._random.randbytes(self._random.choice([8, 700]))
        self._store.remember(note)
        self._state = self._state._replace(notes=(*self._state.notes, note))

    def _trim(self):
        if self._state.logs:
            place, log = self._random.choice(sorted(self._state.logs.items()))
            partition = self._store.partition(*place)
            start = retention.by_age(partition, self._now - self._random.randrange(12))
            self._store.trim(partition, start)
            self._set(place, Log(start.offset, log.values[start.offset - log.start :]))

    def _compact(self):
        """One step at a time, so that other changes come between a copy and its swap."""
        if self._state.logs and not self._compacting:
            self._compacting = self._compaction(self._random.choice(sorted(self._state.logs)))
        if self._compacting and not next(self._compacting, False):
            self._compacting = None

    def _compaction(self, place):
        partition, log = self._store.partition(*place), self._state.logs[place]
        latest = {key_of(value): offset for offset, value in enumerate(log.values, log.start) if value}
        work = Pass(Scanner(partition, lambda: None), 0, 0, 10_000)
        work.learn(LATEST)
        partition.sealed = True
        for copy in work.copies(list(partition.segments), 2 * SEGMENT_SIZE, LATEST, 0):
            yield True
            log = self._state.logs.get(place)
            if log is None or copy.last.end <= log.start:
                copy.remove()
                continue
            self._store.swap(partition, copy)
            values = (
                None if value and copy.base <= offset < min(copy.last.end, latest.get(key_of(value), 0)) else value
                for offset, value in enumerate(log.values, log.start)
            )
            self._set(place, log._replace(values=tuple(values)))
            self.allowed.append(self._state)  # a swap ends a commit

    def _delete_topic(self):
        topic = self._topics.pop(0)
        self._topics.append(self._new_topic())
        self._store.delete(topic)
        self._state = self._state._replace(logs={at: log for at, log in self._state.logs.items() if at[0] != topic})

    def _commit(self):
        self.allowed.append(self._state)
        self._store.commit()
        self.allowed = [self._state]
        self._owed_is_durable = True

    def _idle(self):
        self._commit()
        self._store.journal.pad()
        self._commit()

    def _upkeep(self):
        """Work is captured by one call and run by the next, so that other changes come between, as in the broker."""
        if self._owed:
            self._finish_upkeep()
        else:
            self._owed, self._owed_is_durable = self._store.upkeep(), False

    def _checkpoint(self):
        if self._owed:
            self._finish_upkeep()
        self.allowed.append(self._state)  # a checkpoint ends a commit
        self._owed, self._owed_is_durable = self._store.checkpoint(), False

    def _finish_upkeep(self):
        if not self._owed_is_durable:
            self._commit()
        self._owed.run()
        self._owed = None

    def _reopen(self):
        self._store.close()
        self.recover()
