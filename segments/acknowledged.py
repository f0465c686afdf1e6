"""How far the journal has been durable, kept outside it: a journal cannot show that its own end is missing.

The figure is written after the frames that it counts are synced, and before their replies leave. So it is exact after
a crash, and after a power cut it is at worst too low.
"""

from crc32c import crc32c

from segments.disk import Disk, is_exhausted
from segments.header import SIZE, header

NAME = "acknowledged"

_HEADER = header("receipt")


def write(disk: Disk, sequence: int) -> None:
    """Every frame before `sequence` is durable. No commit fails for want of room or a descriptor for this."""
    try:
        disk.write_apart(NAME, 0, _content(sequence))
    except OSError as error:
        if not is_exhausted(error):
            raise


def sync(disk: Disk) -> None:
    try:
        disk.sync(NAME)
    except OSError as error:
        if not is_exhausted(error) and not isinstance(error, FileNotFoundError):
            raise


def read(disk: Disk) -> int | None:
    """None if the file is damaged or missing."""
    data = disk.read(NAME, 0, len(_content(0)))
    sequence = int.from_bytes(data[SIZE : SIZE + 8])
    return sequence if data == _content(sequence) else None


def _content(sequence: int) -> bytes:
    number = sequence.to_bytes(8)
    return _HEADER + number + crc32c(number).to_bytes(4)
