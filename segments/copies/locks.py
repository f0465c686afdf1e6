"""Holding a folder still without changing it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from segments.disk import LOCK, Disk, holder_of
from segments.errors import InUse, Unusable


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
