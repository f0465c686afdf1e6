"""Holding a folder still, and leaving it as it was."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from segments.copies.manifest import BYSTANDERS
from segments.disk import LOCK, Disk, holder_of
from segments.errors import InUse, Unusable


@contextmanager
def tentatively(disk: Disk) -> Iterator[Disk]:
    """Close the disk afterwards. If all that the block made is a lock, and maybe its folder, those are removed."""
    had_folder, had_lock = os.path.lexists(disk.root), os.path.lexists(disk.path(LOCK))
    with closing(disk):
        try:
            yield disk
        finally:
            with suppress(OSError):
                ours = not had_lock and holder_of(disk.root).process == os.getpid()
                if ours and set(disk.names(".")) - BYSTANDERS == {LOCK}:
                    disk.remove(LOCK)
                    if not had_folder:
                        os.rmdir(disk.root)


@contextmanager
def undisturbed(disk: Disk, alone: bool = False) -> Iterator[None]:
    """Keep brokers and backups out, and if `alone`, other readers too."""
    if not os.path.isdir(disk.root):
        raise Unusable(f"There is no folder {disk.root}. Check the name.")
    with ExitStack() as stack:
        with suppress(FileNotFoundError):  # whoever uses a folder makes this file first
            lock = stack.enter_context(open(disk.path(LOCK), "r+b" if alone else "rb"))
            try:
                fcntl.flock(lock, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InUse(
                    f"{disk.root} is in use, last by {holder_of(disk.root)}. Stop that, or wait for it to end."
                ) from None
            stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
        yield
