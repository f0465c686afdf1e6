"""The snapshot: everything that the journal had said up to one frame, in two copies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack
from crc32c import crc32c

from segments.disk import Disk
from segments.errors import Unusable
from segments.header import SIZE, header, refuse_newer
from segments.journal import Turn

COPIES = ("snapshot-0", "snapshot-1")
_DRAFT = "snapshot-draft"


class Snapshot(NamedTuple):
    turn: Turn  # where the journal goes on
    partitions: Sequence[Any]  # of each: topic, number, start, and its segments' summaries
    state: bytes  # the application's own


def publish(disk: Disk, snapshot: Snapshot) -> None:
    body = msgpack.packb(snapshot)
    data = header("snapshot") + crc32c(body).to_bytes(4) + body
    for name in COPIES:
        disk.remove(_DRAFT)
        disk.write(_DRAFT, 0, data)
        disk.sync(_DRAFT)
        disk.rename(_DRAFT, name)
    disk.sync_folder(".")


def load(disk: Disk) -> Snapshot | None:
    """The newest intact copy, or None if there never was one. The journal is kept until both copies have moved on."""
    copies = {name: disk.read(name, 0, size) for name in COPIES if (size := disk.size(name)) is not None}
    intact = []
    for name, data in copies.items():
        refuse_newer(data, disk.path(name))
        body = data[SIZE + 4 :]
        if body and data[SIZE : SIZE + 4] == crc32c(body).to_bytes(4):
            turn, partitions, state = msgpack.unpackb(body, use_list=False)
            intact.append(Snapshot(Turn(*turn), partitions, state))
    if copies and not intact:
        raise Unusable(f"Both snapshots in {disk.root} are damaged. Restore the data folder from a copy.")
    return max(intact, key=lambda snapshot: snapshot.turn.sequence, default=None)
