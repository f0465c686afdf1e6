"""Checking every byte of a data folder or a backup, and repairing it. The caller keeps others out meanwhile."""

import os

from segments import acknowledged, journal, snapshot
from segments.copies import manifest, restoring, salvage
from segments.copies.image import Flaw, Image
from segments.copies.manifest import SET_ASIDE
from segments.copies.replay import Mendable, Replay
from segments.copies.scan import PIECE, Advance, Hole, Scan, copy, header_of, pieces
from segments.disk import SECTOR, Disk
from segments.errors import Unusable
from segments.header import SIZE, header
from segments.index import ENTRY, BadIndex, Index
from segments.journal import Turn
from segments.partition import Partition
from segments.segment import FOLDER, Segment
from segments.snapshot import Snapshot


class Inspection:
    """Opening reads the snapshot and the journal, `check` the segments. Only `repair` writes."""

    def __init__(self, disk: Disk, application: Mendable) -> None:
        self._disk = disk
        self._application = application
        self._damaged: list[tuple[Partition, Segment, list[Hole]]] = []
        self.flaws: list[Flaw] = []
        self.backup: manifest.Manifest | None = None
        self.replay: Replay | None = None
        self.saved = snapshot.newest(snapshot.read_both(disk, snapshot.KIND))
        if not self.saved and manifest.load(disk):
            self.backup = manifest.complete(disk)
            self.image = Image(disk, self.backup.partitions)
            application.restore(self.backup.state)
            self._check_copies(manifest.KIND)
            return
        if self.saved:
            application.restore(self.saved.state)
        elif restoring.unfinished(disk):
            raise Unusable(f"The restore to {disk.root} never finished. Run it again.")
        elif not (salvage.files(disk) or journal.was_used(disk) or any(map(disk.size, snapshot.COPIES))):
            raise Unusable(f"{disk.root} has no snapshot, so it is no data folder or backup. Check the name.")
        self.image = Image(disk, self.saved.partitions if self.saved else ())
        self._check_copies(snapshot.KIND)
        self.replay = Replay(self.image, application, self.saved.turn if self.saved else None)
        self.flaws += self.replay.flaws
        for name in journal.FILES:
            if (disk.size(name) or 0) >= SECTOR and disk.read(name, 0, SIZE) != header("journal"):
                self.flaws.append(Flaw(name, "the header is damaged"))
        if disk.size(acknowledged.NAME) and acknowledged.read(disk) is None:
            self.flaws.append(Flaw(acknowledged.NAME, "it is damaged; starting makes it again", settled=True))

    def check(self, advance: Advance) -> None:
        for partition, segment in self.image.segments():
            scan, file = Scan(segment), segment.file
            for _, piece in pieces(file, 0, segment.last.position):
                scan.feed(piece)
                advance(len(piece))
            flaws = [Flaw.of(partition, segment, hole) for hole in scan.holes]
            start = self._disk.read(file.name, 0, SIZE)
            if file.written and start and start != header_of("segment", partition, segment):
                flaws.append(Flaw(file.name, "the header is damaged"))
            if not all(each.settled for each in flaws):
                self._damaged.append((partition, segment, scan.holes))
            if not self.backup and not self._index_is_sound(partition, segment):
                flaws.append(Flaw(segment.index_file.name, "the index is damaged"))
            self.flaws += flaws

    def repair(self) -> list[str]:
        """Returns the files that it set aside. Damaged ones are replaced last, so it can be interrupted."""
        disk, tag = self._disk, os.urandom(4).hex()
        aside = []

        def set_aside(name: str, position: int = 0, size: int | None = None) -> None:
            to, end = f"{SET_ASIDE}{tag}-{name.rpartition('/')[2]}", disk.size(name) or 0
            if size is not None:
                to, end = f"{to}-at-{position}", min(end, position + size)
            for at in range(position, end, PIECE):
                disk.write(to, at - position, disk.read(name, at, min(PIECE, end - at)))
            if position < end:
                disk.sync(to)
                aside.append(to)

        files = {each.file for each in self.flaws if "/" not in each.file}
        if self.replay and self.replay.broken:  # nothing says any more what the other files are
            files |= {*journal.FILES, *(each for each in self._strays() if each.endswith(".log"))}
            for _, each in self.image.segments():
                set_aside(each.file.name, SIZE + each.file.size, disk.size(each.file.name) or 0)
        for name in sorted(files):
            set_aside(name)
        for _, segment, holes in self._damaged:
            for hole in holes:
                if not hole.filled:
                    set_aside(segment.file.name, SIZE + hole.position, hole.size)
        disk.make_folder(FOLDER)
        disk.sync_folder(".")
        if self.backup:
            self._mend_backup(self.backup)
        elif self.replay:
            self._mend_folder(self.replay.sequence)
        return aside

    def _mend_backup(self, backup: manifest.Manifest) -> None:
        """Its files keep their names, which are the log's. The next backup copies those that lose their seams."""
        names = {segment.file.name for _, segment, _ in self._damaged}
        seams = {name: seam for name, seam in backup.seams.items() if name not in names}
        manifest.publish(self._disk, backup._replace(serial=backup.serial + 1, seams=seams))
        for partition, segment, _ in self._damaged:
            copy(partition, segment, segment, int)
            segment.index_file.remove()
        self._disk.sync_folder(FOLDER)

    def _mend_folder(self, sequence: int) -> None:
        """A mended segment gets a new name, since backups take a name to mean the same bytes."""
        disk = self._disk
        for partition, old, _ in self._damaged:
            summary = old.summary()._replace(generation=old.generation + 1)
            new = Segment(disk, partition.topic, partition.number, summary)
            disk.remove(new.file.name)
            copy(partition, old, new, int)
            partition.segments[partition.segments.index(old)] = new
        flawed = {each.file for each in self.flaws}
        for _, segment in self.image.segments():
            if segment.file.written < segment.file.size:
                segment.file.write_out(segment.file.size)
                segment.index_file.write_out(segment.index_file.size)
                disk.sync(segment.file.name)
            if segment.index_file.name in flawed:
                segment.index_file.remove()
        disk.sync_folder(FOLDER)
        turn = Turn.fresh(sequence + 1, self.saved.turn.number if self.saved else -1)
        snapshot.publish(disk, Snapshot(turn, self.image.listing(), self._application.capture()))
        journal.create(disk, SECTOR)
        acknowledged.write(disk, turn.sequence)
        disk.sync_folder(".")
        for name in self._strays():
            disk.remove(name)
        disk.sync_folder(FOLDER)

    def _strays(self) -> set[str]:
        names = {f"{FOLDER}/{name}" for name in self._disk.names(FOLDER) if name.endswith((".log", ".index"))}
        return names - self.image.files()

    def _check_copies(self, kind: str) -> None:
        copies = snapshot.read_both(self._disk, kind)
        for name in snapshot.copies_of(kind):
            if not copies.get(name) or self._disk.read(name, 0, SIZE) != header(kind):
                self.flaws.append(Flaw(name, "this copy is damaged or missing"))

    def _index_is_sound(self, partition: Partition, segment: Segment) -> bool:
        """An index is never synced, so parts of it may be missing."""
        file = segment.index_file
        start, entries = self._disk.read(file.name, 0, SIZE), file.read(0, file.written)
        blocks = Index(entries, segment.last, segment.index_seed)
        for number in range(len(entries) // ENTRY):
            try:
                blocks[number]
            except BadIndex:
                if any(entries[number * ENTRY : (number + 1) * ENTRY]):
                    return False
        return not any(start) or start == header_of("index", partition, segment)
