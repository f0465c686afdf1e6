"""The snapshot: everything that the journal had said up to one frame, in two copies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack
import msgspec
from crc32c import crc32c

from segments import forms
from segments.disk import Disk
from segments.errors import needs_repair
from segments.header import SIZE, header, refuse_newer
from segments.journal import Turn, logger

KIND = "snapshot"


def copies_of(kind: str) -> tuple[str, str]:
    return f"{kind}-0", f"{kind}-1"


COPIES = copies_of(KIND)


class Snapshot(NamedTuple):
    turn: Turn  # where the journal goes on
    partitions: Sequence[Any]  # of each: topic, number, start, and its segments' summaries
    state: bytes  # the application's own


def publish(disk: Disk, snapshot: Snapshot) -> None:
    write_twice(disk, KIND, snapshot)


def load(disk: Disk) -> Snapshot | None:
    """The newest intact copy, or None if there never was one. The journal is kept until both copies have moved on."""
    copies = read_both(disk, KIND)
    saved = newest(copies)
    if copies and not saved:
        raise needs_repair(disk.root, f"Both snapshots in {disk.root} are damaged")
    for name, content in copies.items():
        if not content:
            logger.warning("%s is damaged, so its copy is used. Nothing is lost, but check the disk.", disk.path(name))
    return saved


def newest(copies: dict[str, tuple[Any, ...] | None]) -> Snapshot | None:
    intact = [Snapshot(Turn(*turn), partitions, state) for turn, partitions, state in filter(None, copies.values())]
    return max(intact, key=lambda snapshot: snapshot.turn.number, default=None)


def write_twice(disk: Disk, kind: str, content: tuple[Any, ...]) -> None:
    """Replace both files of a kind. At every moment, each holds either its old content or the new."""
    body, draft = msgpack.packb(content), f"{kind}-draft"
    data = header(kind) + crc32c(body).to_bytes(4) + body
    for name in copies_of(kind):
        disk.remove(draft)
        disk.write(draft, 0, data)
        disk.sync(draft)
        disk.rename(draft, name)
    disk.sync_folder(".")


def read_both(disk: Disk, kind: str) -> dict[str, tuple[Any, ...] | None]:
    """The content of each copy that exists, or None where it is damaged."""
    copies: dict[str, tuple[Any, ...] | None] = {}
    for name in copies_of(kind):
        if (size := disk.size(name)) is not None:
            data = disk.read(name, 0, size)
            refuse_newer(data, disk.path(name))
            body = data[SIZE + 4 :]
            copies[name] = None
            if body and data[SIZE : SIZE + 4] == crc32c(body).to_bytes(4):
                with forms.understanding(disk.path(name)):
                    copies[name] = content = msgspec.msgpack.decode(body, type=forms.FILES[kind])
                    forms.check_order(content[1])
    return copies
