"""An append-only file whose newest bytes are still in memory."""

import threading

from segments.disk import Disk
from segments.header import SIZE


class TailedFile:
    """The journal makes appends durable, so they reach this file later, in large writes.

    Positions do not count the file's header. One thread appends, one writes out, and any may read.
    """

    def __init__(self, disk: Disk, name: str, header: bytes, size: int) -> None:
        self.disk = disk
        self.name = name
        self.size = size
        self.written = size
        self.removed = False
        self._header = header
        self._tail = bytearray()
        self._lock = threading.Lock()  # keeps `written` and the start of the tail in step

    def append(self, data: bytes) -> None:
        self._tail += data
        self.size += len(data)

    def read(self, position: int, size: int, wait: bool = True) -> bytes:
        """Up to `size` bytes. Whatever the disk has lost comes back as zeros, which fail every checksum."""
        end = min(position + size, self.size)
        with self._lock:
            written = self.written
            recent = bytes(self._tail[max(position - written, 0) : max(end - written, 0)])
        on_disk = min(end, written) - position
        if on_disk <= 0:
            return recent
        return self.disk.read(self.name, SIZE + position, on_disk, wait).ljust(on_disk, b"\0") + recent

    def write_out(self, end: int) -> None:
        """Move the tail to the disk as far as `end`, without a sync."""
        count = end - self.written
        if count > 0 and not self.removed:
            self._write(self.written, self._tail[:count])
            with self._lock:
                del self._tail[:count]
                self.written = end

    def rewrite(self, data: bytes) -> None:
        """Replace what is on the disk with the same stretch of `data`."""
        self._write(0, data[: self.written])
        if self.removed:
            self.remove()

    def remove(self) -> None:
        self.removed = True
        self.disk.remove(self.name)

    def _write(self, position: int, data: bytes | bytearray) -> None:
        if position == 0:
            self.disk.write(self.name, 0, self._header + data)
        else:
            self.disk.write(self.name, SIZE + position, data)
