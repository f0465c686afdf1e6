"""Looking for a person in every byte of a data folder, without trusting the broker's account of its files."""

import re
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from segments.compression import decompress
from segments.disk import Disk
from segments.errors import Invalid
from segments.stored import MARKER, MARKER_AT, PREFIX

ANA = "ana-7f3k9q"  # her key, which is in her values and errors too


def traces(disk, text=ANA):
    """The files that hold the text, plain or in a compressed batch."""
    names = [*disk.names("."), *(f"partitions/{name}" for name in disk.names("partitions"))]
    if type(disk).read is Disk.read:
        names = [name for name in names if _is_file(disk.path(name))]
    return [name for name in names if _holds(disk.read(name, 0, disk.size(name) or 0), text.encode())]


def _is_file(path):
    with suppress(FileNotFoundError):
        return stat.S_ISREG(Path(path).stat().st_mode)


def _holds(data, text):
    for marker in re.finditer(re.escape(MARKER), data):
        at = marker.start() - MARKER_AT + PREFIX
        batch = data[at : at + 12 + int.from_bytes(data[at + 8 : at + 12])]
        with suppress(Invalid, IndexError):
            if batch[22] and text in decompress(batch[22], batch[61:], 2**24):
                return True
    return text in data


def facts(records):
    return sorted((r.partition, r.offset, r.key, r.value, r.timestamp, r.packed_headers) for r in records)


def others(records):
    return facts(each for each in records if each.key != ANA.encode())


class GatedDisk(Disk):
    """Holds up an erasure in the middle of its first copy."""

    def __init__(self, root):
        super().__init__(root)
        self.reached, self.opened = threading.Event(), threading.Event()

    def sync(self, name):
        if ".r" in name and not self.reached.is_set():
            self.reached.set()
            assert self.opened.wait(60)
        super().sync(name)

    @contextmanager
    def during(self, erase):
        with ThreadPoolExecutor(1) as pool:
            outcome = pool.submit(erase)
            try:
                assert self.reached.wait(60)
                yield outcome
            finally:
                self.opened.set()
