"""One pass of compaction over a partition. This only reads and copies; `Store.swap` replaces. Compiled."""

from collections.abc import Iterator
from contextlib import suppress

from segments.errors import Damaged
from segments.latest import Latest
from segments.record import Record
from segments.rewrite import Scanner, rewrite
from segments.segment import Segment
from segments.span import LATEST
from segments.spill import Spill, can_spill


class Pass:
    """`learn` the keys that are new, seal the partition, then swap in each of the `copies` in turn.

    No key may have two records before `offset`. Tombstones before `ripe`, which is no higher, are dropped.
    """

    def __init__(self, scanner: Scanner, offset: int, ripe: int, memory: int) -> None:
        self.offset = max(offset, scanner.partition.start.offset)  # what has been learned
        self.full = False  # whether learning stopped for want of memory
        self.tombstone: int | None = None  # the first that was kept and that a later pass could drop
        self.damage: Damaged | None = None
        self._scanner = scanner
        self._ripe = ripe
        self._memory = memory * 7 // 8  # the rest is buffers
        self._keys: Latest | Spill = self._table()

    def learn(self, cutoff: int, until: int = LATEST) -> None:
        """Take in the records before `until` that arrived by `cutoff`, or as many as there is room for."""
        begun, partition = self.offset, self._scanner.partition
        self._learn_all(cutoff, until)
        if self.full and can_spill(partition, self._memory):
            spill = self._keys = Spill(partition, self._memory)
            self.offset, self.full = spill.first, False
            try:
                self._learn_all(cutoff, min(until, spill.end))
                settled = spill.settle(self._scanner.pause)
            finally:
                spill.remove()
            if not settled:
                self.offset = begun
                self._keys = self._table()
                self._learn_all(cutoff, until)

    def copies(self, sealed: list[Segment], size: int, age: int, margin: int) -> Iterator[Segment]:
        """Small neighbours are merged, up to a segment's size and age."""
        run: list[Segment] = []
        filled = 0
        for segment in sealed:
            if segment.base >= self.offset:
                break
            if run and (filled + segment.last.position > size or segment.last.arrival - run[0].opened > age):
                yield from self._copy(run, margin)
                run, filled = [], 0
            run.append(segment)
            filled += segment.last.position
        if run:
            yield from self._copy(run, margin)

    def _table(self) -> Latest:
        return Latest(self._memory, self._scanner.partition.end - self.offset + 1)

    def _learn_all(self, cutoff: int, until: int) -> None:
        for segment in list(self._scanner.partition.segments):
            end = segment.last.end
            with suppress(Damaged):  # a record that cannot be read replaces none
                if end > self.offset and not self._learn(segment, cutoff, until):
                    return
            self.offset = max(self.offset, min(end, until))

    def _learn(self, segment: Segment, cutoff: int, until: int) -> bool:
        for head, _, records in self._scanner.records(segment, self.offset):
            if head.arrival > cutoff:
                return False
            for record in records:
                if record.offset >= until:
                    return False
                if record.key is not None and not self._keys.put(record.key, record.offset):
                    self.full = True
                    return False
                self.offset = record.offset + 1
        return True

    def _copy(self, run: list[Segment], margin: int) -> Iterator[Segment]:
        """A damaged segment stays as it is, to go on telling readers. Its old values need the tombstones after it."""
        try:
            copy = rewrite(self._scanner, run, self._keeps, margin) if len(run) > 1 or self._loses(run[0]) else None
        except Damaged as damage:
            copy = None
            if len(run) == 1:
                self.damage, self._ripe = damage, 0
            else:
                for segment in run:
                    yield from self._copy([segment], margin)
        if copy:
            yield copy

    def _loses(self, segment: Segment) -> bool:
        for _, _, records in self._scanner.records(segment):
            for record in records:
                if not self._keeps(record):
                    return True
        return False

    def _keeps(self, record: Record) -> bool:
        if record.key is None or record.offset >= self.offset:
            return True
        if self._keys.replaced(record.key, record.offset):
            return False
        if record.value is None:
            if record.offset < self._ripe:
                return False
            if self.tombstone is None and self.damage is None:
                self.tombstone = record.offset
        return True
