"""The folder that a backup is written to. Files only grow, or appear, until the new manifest is durable."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from segments import journal, stored
from segments.copies import manifest
from segments.copies.image import Flaw, Image
from segments.copies.manifest import BYSTANDERS, SET_ASIDE, Manifest
from segments.copies.scan import Scan, fill, header_of
from segments.disk import LOCK, Disk
from segments.errors import InUse, Unusable
from segments.header import SIZE
from segments.partition import Partition
from segments.segment import FOLDER, Segment

_DRAFT = f"{manifest.KIND}-draft"


class Transfer:
    """The part of a segment that the folder lacks."""

    def __init__(self, partition: Partition, segment: Segment, held: Segment | None, seam: int | None) -> None:
        self.partition = partition
        self.segment = segment
        self.position = held.last.position if held else 0
        self.seam = seam
        self.scan = Scan(segment, held.last.end if held else None, self.position)

    def seam_prefix(self) -> bytes:
        """The checksum and arrival of the last batch here. The original has the same, unless it has diverged."""
        return self.segment.file.read(self.seam or 0, stored.PREFIX)

    def write(self, piece: bytes) -> None:
        disk, name = self.partition.disk, self.segment.file.name
        if not self.position:
            disk.write(name, 0, header_of("segment", self.partition, self.segment))
        disk.write(name, SIZE + self.position, piece)
        self.position += len(piece)
        if heads := self.scan.feed(piece):
            self.seam = heads[-1].position


class Destination:
    """Opening locks the folder, and refuses one that holds anything but a backup."""

    def __init__(self, disk: Disk) -> None:
        self.disk = disk
        self._refuse_strangers()
        try:
            disk.lock()
        except InUse:
            raise InUse(f"Another backup, restore or check is using {disk.root}. Wait for it to end.") from None
        self.earlier = manifest.load(disk) or Manifest(0, (), b"", b"", {})
        self.image = Image(disk, self.earlier.partitions)
        self._seams = dict(self.earlier.seams)
        self._held = {each.file.name: each for _, each in self.image.segments() if self._is_whole(each)}
        self._flaws = [
            Flaw(file, what, settled, tuple(place), first, end)
            for file, what, settled, place, first, end in self.earlier.flaws
            if file in self._held
        ]

    def prepare(self) -> None:
        """Claim the folder, and drop what an interrupted backup left. Its manifest may not have been synced."""
        with suppress(OSError):  # some file systems have no modes
            os.chmod(self.disk.root, 0o700)
        manifest.publish(self.disk, self.earlier)
        self.disk.make_folder(FOLDER)
        self.disk.sync_folder(".")
        self.disk.sync_parents()
        self._sweep(self.image)

    def plan(self, wanted: Image) -> list[Transfer]:
        transfers = []
        for partition, segment in wanted.segments():
            held = self._held.get(segment.file.name)
            if held is None or _contents(held) != _contents(segment):
                transfers.append(Transfer(partition, segment, held, self._seams[held.file.name] if held else None))
        return transfers

    def keep(self, transfer: Transfer) -> None:
        """Make a finished transfer durable."""
        segment, name = transfer.segment, transfer.segment.file.name
        fill(self.disk, name, transfer.scan.holes)
        self.disk.sync(name)
        self._flaws += [Flaw.of(transfer.partition, segment, each) for each in transfer.scan.holes]
        if transfer.seam is not None:
            self._held[name], self._seams[name] = segment, transfer.seam

    def publish(self, partitions: Sequence[Any], state: bytes, label: bytes) -> list[Flaw]:
        """Make this the backup, and remove what only the earlier one had. Returns its flaws."""
        image = Image(self.disk, partitions)
        files = image.files()
        self.disk.sync_folder(FOLDER)
        seams = {name: seam for name, seam in self._seams.items() if name in files}
        starts = {place: partition.start.offset for place, partition in image.partitions.items()}
        kept = (each for each in self._flaws if each.file in files and not each.settled)
        flaws = [each for each in kept if each.place and max(each.first, starts[each.place]) < each.end]
        manifest.publish(self.disk, Manifest(self.earlier.serial + 1, partitions, state, label, seams, flaws))
        self._sweep(image)
        for name in self.disk.names("."):
            if name.startswith(SET_ASIDE):
                self.disk.remove(name)
        self.disk.sync_folder(".")
        return flaws

    def _is_whole(self, segment: Segment) -> bool:
        name = segment.file.name
        return name in self._seams and (self.disk.size(name) or 0) >= SIZE + segment.last.position

    def _sweep(self, image: Image) -> None:
        wanted = {segment.file.name for _, segment in image.segments()}
        for name in {f"{FOLDER}/{each}" for each in self.disk.names(FOLDER)} - wanted:
            self.disk.remove(name)
        self.disk.sync_folder(FOLDER)

    def _refuse_strangers(self) -> None:
        for parent in Path(self.disk.root).resolve().parents:
            if (parent / journal.FILES[0]).is_file():
                raise Unusable(f"{self.disk.root} is within the data folder {parent}. Name a folder outside it.")
        names = set(self.disk.names(".")) - {LOCK, _DRAFT, *BYSTANDERS}
        if names.intersection(manifest.COPIES):
            names = {each for each in names - {FOLDER, *manifest.COPIES} if not each.startswith(SET_ASIDE)}
        if self.disk.size(LOCK) and self.disk.read(LOCK, 0, 4).strip(b"\0") not in (b"logd", b""):
            names.add(LOCK)
        if names:
            raise Unusable(
                f"{self.disk.root} holds {min(names)!r}, which is no part of a backup. "
                "Name a new or empty folder, or one with an earlier backup of this log."
            )


def _contents(segment: Segment) -> tuple[int, ...]:
    return segment.opened, *segment.last.fields()
