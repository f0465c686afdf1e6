"""What a group has yet to do. None of this is durable: it is made from the state and the log."""

from contextlib import suppress
from functools import partial
from typing import Protocol

from pyroaring import BitMap64

from logd.protocol.filters import matcher
from logd.state.jobs.queue import Queue
from logd.state.model import Group
from logd.state.shard import Context, Shard
from segments.batch import unpack
from segments.errors import Damaged
from segments.partition import Partition
from segments.span import LATEST, Span
from segments.stored import PRIORITIES, Head

_EFFORT = 4000  # about the records that one call sifts
_READ = 64 * 1024


class Backlog(Protocol):
    @property
    def sorting(self) -> bool:
        """Whether `sizes` may include records that will turn out not to count."""

    def sort(self, context: Context) -> None:
        """Do a share of that sorting. May raise Slow."""

    def sizes(self) -> dict[str, int]:
        """By topic."""

    def departures(self) -> tuple[int, int]:
        """Running totals of the records that were served, and of those that were given up."""

    def oldest(self, context: Context, topic: str) -> int:
        """Since when a record has been waiting, or LATEST. May raise Slow."""


class JobBacklog:
    """The jobs that are due, running or waiting for a retry. Only one that waits for a worker has an age."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue

    @property
    def sorting(self) -> bool:
        return self.queue.intake.behind

    def sort(self, context: Context) -> None:
        queue = self.queue
        if queue.next_time() <= context.now:  # workers are woken by whoever sees a job fall due
            context.shard.changed.add(("group", queue.ledger.group.name))
        queue.tend(context, True)

    def sizes(self) -> dict[str, int]:
        work, delayed = self.queue.ledger.work, self.queue.intake.delayed
        return {work.topic: len(work.unfinished) - work.unfinished.intersection_cardinality(delayed)}

    def departures(self) -> tuple[int, int]:
        return self.queue.ended, self.queue.ledger.work.buried

    def oldest(self, context: Context, topic: str) -> int:
        return min(self.queue.oldest(priority) for priority in range(len(PRIORITIES)))


class StreamBacklog:
    """The records after a group's offsets. Only a group with a limit pays for leaving out what `where` passes over."""

    def __init__(self, shard: Shard, group: Group) -> None:
        self._shard = shard
        self._group = group
        self._wanted = matcher(group.settings.where) if group.settings.limited else None
        self._sieves: dict[Partition, _Sieve] = {}
        self._heads: dict[Partition, Head] = {}  # of the batch that was next when last asked

    @property
    def sorting(self) -> bool:
        return bool(self._wanted) and any(self._sieve(each, at).reached < each.end for each, at in self._places())

    def sort(self, context: Context) -> None:
        wanted, effort = self._wanted, _EFFORT
        for partition, offset in self._places() if wanted else ():
            sieve = self._sieve(partition, offset)
            while wanted and sieve.reached < partition.end and effort > 0:
                first = sieve.reached
                batches, reached = _stored(context, partition, Span(first, partition.end), _READ)
                records = [record for _, batch in batches for record in unpack(batch)]
                sieve.ours.update([each.offset for each in records if each.offset >= first and wanted(each)])
                sieve.reached = reached
                effort -= len(records) + 50

    def sizes(self) -> dict[str, int]:
        return {topic: sum(self._size(*place) for place in self._places(topic)) for topic in self._group.progress}

    def departures(self) -> tuple[int, int]:
        return sum(self._sieve(each, at).passed if self._wanted else at for each, at in self._places()), 0

    def oldest(self, context: Context, topic: str) -> int:
        return min(self._arrival(context, *place) for place in self._places(topic))

    def _places(self, topic: str | None = None) -> list[tuple[Partition, int]]:
        shard, progress = self._shard, self._group.progress
        return [
            (partition, max(each.offset, partition.start.offset))
            for name in ([topic] if topic else progress)
            for partition, each in zip(shard.partitions(shard.state.topics[name]), progress[name], strict=True)
        ]

    def _sieve(self, partition: Partition, offset: int) -> "_Sieve":
        sieve = self._sieves.get(partition)
        if sieve is None or offset < sieve.offset:
            sieve = self._sieves[partition] = _Sieve()
        sieve.move_to(offset)
        return sieve

    def _size(self, partition: Partition, offset: int) -> int:
        if not self._wanted:
            return partition.count_from(offset) if offset < partition.end else 0
        sieve = self._sieve(partition, offset)
        return len(sieve.ours) + partition.end - sieve.reached

    def _arrival(self, context: Context, partition: Partition, offset: int) -> int:
        if self._wanted:
            sieve = self._sieve(partition, offset)
            offset = sieve.ours.min() if sieve.ours else sieve.reached
        head = self._heads.get(partition)
        if head is None or not head.first <= offset < head.end:
            batches = offset < partition.end and _stored(context, partition, Span(offset, offset + 1), 1)[0]
            if not batches:
                return LATEST
            head = self._heads[partition] = batches[0][0]
        return head.arrival


class _Sieve:
    """Which records of one partition are the group's, from its offset up to `reached`."""

    def __init__(self) -> None:
        self.ours = BitMap64()
        self.offset = self.reached = self.passed = 0

    def move_to(self, offset: int) -> None:
        if offset > self.offset:
            self.passed += self.ours.range_cardinality(0, offset)
            self.ours.remove_range(0, offset)
            self.offset, self.reached = offset, max(self.reached, offset)


def _stored(context: Context, partition: Partition, span: Span, budget: int) -> tuple[list[tuple[Head, bytes]], int]:
    def read(wait: bool) -> tuple[list[tuple[Head, bytes]], int]:
        try:
            return partition.stored(span, None, budget, wait)
        except Damaged as damage:
            return [], min(damage.end, span.until)

    key = "backlog", partition, span.offset, budget
    if key not in context.readings:
        with suppress(BlockingIOError):
            return read(False)
    return context.slowly(key, partial(read, True))
