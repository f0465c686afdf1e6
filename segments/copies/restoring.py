"""Making a data folder from a backup."""

import os
from contextlib import suppress

from segments import journal, snapshot
from segments.copies.image import Flaw, Image
from segments.copies.locks import tentatively
from segments.copies.manifest import BYSTANDERS
from segments.copies.scan import Advance, copy
from segments.disk import LOCK, SECTOR, Disk
from segments.errors import Unusable
from segments.journal import Turn
from segments.segment import FOLDER, Segment
from segments.snapshot import Snapshot

# Among the segments, since no broker starts on a folder that has anything there and no snapshot.
_UNFINISHED = f"{FOLDER}/restore-unfinished"


def restore(backup: Image, state: bytes, disk: Disk, advance: Advance) -> list[Flaw]:
    """Returns the backup's flaws. Unless all are settled, nothing was restored."""
    _refuse_data(disk)
    with tentatively(disk):
        disk.lock()
        _refuse_data(disk)
        with suppress(OSError):  # some file systems have no modes
            os.chmod(disk.root, 0o700)
        disk.make_folder(FOLDER)
        disk.write(_UNFINISHED, 0, b"Run the restore again.\n")
        disk.sync_folder(FOLDER)
        disk.sync_folder(".")
        disk.sync_parents()
        _clear(disk)
        flaws = []
        for partition, old in backup.segments():
            new = Segment(disk, partition.topic, partition.number, old.summary())
            flaws += [Flaw.of(partition, old, hole) for hole in copy(partition, old, new, advance)]
        if not all(each.settled for each in flaws):
            _clear(disk)
            disk.sync_folder(FOLDER)
            disk.remove(_UNFINISHED)
            with suppress(OSError):
                os.rmdir(disk.path(FOLDER))
            return flaws
        journal.create(disk, SECTOR)
        disk.sync_folder(FOLDER)
        disk.sync_folder(".")
        snapshot.publish(disk, Snapshot(Turn.fresh(0), backup.listing(), state))
        disk.remove(_UNFINISHED)
        disk.sync_folder(FOLDER)
        return flaws


def unfinished(disk: Disk) -> bool:
    return disk.size(_UNFINISHED) is not None


def _refuse_data(disk: Disk) -> None:
    names = set(disk.names(".")) - {LOCK, *BYSTANDERS}
    if unfinished(disk):
        names -= {FOLDER, *journal.FILES, f"{snapshot.KIND}-draft"}
    elif not disk.names(FOLDER):
        names.discard(FOLDER)
    if names:
        raise Unusable(f"{disk.root} is not empty, and a restore never overwrites data. Name a new or empty folder.")


def _clear(disk: Disk) -> None:
    for name in {f"{FOLDER}/{each}" for each in disk.names(FOLDER)} - {_UNFINISHED}:
        disk.remove(name)
