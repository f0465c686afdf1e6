"""What a backup's folder holds. Whatever the manifest does not list is no part of the backup."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from segments import snapshot
from segments.disk import Disk
from segments.errors import Unusable

KIND = "backup"
COPIES = snapshot.copies_of(KIND)
SET_ASIDE = "damaged-"  # begins the name of every file that a repair leaves
BYSTANDERS = {"lost+found", ".DS_Store"}  # a folder with only these is empty


class Manifest(NamedTuple):
    serial: int  # 0 until the first backup is complete
    partitions: Sequence[Any]  # as in a snapshot
    state: bytes  # the application's own
    label: bytes  # by which the application knows whose backup it is, and of when
    seams: dict[str, int]  # the position of each file's last intact batch. A file that has none is copied again
    flaws: Sequence[Any] = ()  # the damage that the files had when they were copied


def publish(disk: Disk, manifest: Manifest) -> None:
    snapshot.write_twice(disk, KIND, manifest)


def load(disk: Disk) -> Manifest | None:
    copies = snapshot.read_both(disk, KIND)
    intact = [Manifest(*each) for each in copies.values() if each]
    if copies and not intact:
        raise Unusable(
            f"Both manifests of the backup in {disk.root} are damaged. Use another backup's folder. To save this "
            "one's records, copy its folder named partitions into a new folder, and run logd verify --repair on that."
        )
    return max(intact, key=lambda manifest: manifest.serial, default=None)


def complete(disk: Disk) -> Manifest:
    manifest = load(disk)
    if manifest is None:
        raise Unusable(f"{disk.root} is not a backup. Name a folder that this made: logd backup DEST")
    if not manifest.serial:
        raise Unusable(f"The first backup to {disk.root} never finished. Run it again.")
    return manifest
