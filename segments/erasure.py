"""Finding some keys' records in a segment, and copying it without them. `Store.swap` replaces."""

from collections.abc import Callable, Iterable, Iterator

from segments.batch import HEADER, MAX_BATCH, codec_of, unpack
from segments.compression import decompress
from segments.disk import Disk
from segments.errors import Damaged
from segments.header import SIZE
from segments.partition import Partition
from segments.record import Record
from segments.rewrite import Copy, successor
from segments.segment import FOLDER, Segment
from segments.stored import Head

_SET_ASIDE = ("torn-frame-", "damaged-")
_SEARCHES = 8  # for more keys than this, unpacking a batch is quicker than searching its bytes for each
_AT_ONCE = 256  # records between two pauses


class Sieve:
    """Picks out a partition's records that have one of the keys and are `due`. `pause` is as for `Scanner`."""

    def __init__(
        self, partition: Partition, keys: frozenset[bytes], due: Callable[[Record], bool], pause: Callable[[], object]
    ) -> None:
        self.partition = partition
        self._keys = keys
        self._due = due
        self._pause = pause

    def search(self, segment: Segment, found: Callable[[int], object]) -> bool:
        """Pass each one's offset to `found`, even before the start. Returns whether the segment must be copied.

        That is so too if it has bytes that cannot be read and that no reader needs. Other damage is raised.
        """
        dirty = (self.partition.disk.size(segment.file.name) or 0) > SIZE + segment.file.size
        position = 0
        for head, batch in self._batches(segment):
            dirty, position = dirty or head.position != position, head.position + head.size
            for record in self._suspects(batch):
                if self._catches(record):
                    found(record.offset)
                    dirty = True
        return dirty

    def copy(self, segment: Segment, margin: int) -> Segment:
        """A durable copy of a sealed segment. It leaves `margin` bytes of the disk free.

        Unlike compaction's it joins no batches, so each record keeps its arrival, and each dead letter its own batch.
        """
        new = successor(self.partition, [segment])
        try:
            copy = Copy(new, margin)
            for head, batch in self._batches(segment):
                if head.first >= new.base and not any(map(self._catches, self._suspects(batch))):
                    copy.add_whole(head, batch)
                elif head.end > new.base:
                    for record in self._records(batch):
                        if record.offset >= new.base and not self._catches(record):
                            copy.add(record, head, codec_of(batch))
                    copy.end_batch(head.end, head.arrival)
            copy.finish(segment.last.end, segment.last.arrival)
        except BaseException:
            new.remove()
            raise
        return new

    def _catches(self, record: Record) -> bool:
        return record.key in self._keys and self._due(record)

    def _suspects(self, batch: bytes) -> Iterable[Record]:
        if len(self._keys) <= _SEARCHES:
            codec = codec_of(batch)
            plain = decompress(codec, batch[HEADER:], MAX_BATCH) if codec else batch
            if not any(key in plain for key in self._keys):
                return ()
        return self._records(batch)

    def _records(self, batch: bytes) -> Iterator[Record]:
        records = unpack(batch)
        for at in range(0, len(records), _AT_ONCE):
            self._pause()
            yield from records[at : at + _AT_ONCE]

    def _batches(self, segment: Segment) -> Iterator[tuple[Head, bytes]]:
        offset, end = segment.base, segment.last.end
        for head, batch in segment.batches(0):
            self._pause()
            self._refuse_damage(offset, head.first)
            yield head, batch
            offset = head.end
        self._refuse_damage(offset, end)

    def _refuse_damage(self, first: int, end: int) -> None:
        if end > (first := max(first, self.partition.start.offset)):
            raise Damaged(first, end)


def set_aside(disk: Disk) -> list[str]:
    """The files in which recovery and repair have kept what they could not read. Any key may be in one."""
    names = [*disk.names("."), *(f"{FOLDER}/{name}" for name in disk.names(FOLDER))]
    return sorted(name for name in names if name.rpartition("/")[2].startswith(_SET_ASIDE))


def remove_set_aside(disk: Disk) -> list[str]:
    names = set_aside(disk)
    for name in names:
        disk.remove(name)
    disk.sync_folder(".")
    disk.sync_folder(FOLDER)
    return names
