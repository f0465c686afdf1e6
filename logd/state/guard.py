"""A file that says that clients need tokens, so that no damage to the journal or the snapshots can let everyone in."""

from logd.state.shard import Shard
from segments.disk import Disk
from segments.header import header

GUARDED = "guarded"


def posted(disk: Disk) -> bool:
    return bool(disk.size(GUARDED))


def post(disk: Disk) -> None:
    """Call this before the first token is recorded. It waits for the disk once in a folder's life."""
    if not posted(disk):
        disk.write(GUARDED, 0, header("guard"))
        disk.sync(GUARDED)
        disk.sync_folder(".")


def uphold(shard: Shard) -> None:
    """Whichever of the file and the state says that tokens are needed is right."""
    if shard.state.guarded:
        post(shard.store.disk)
    elif posted(shard.store.disk):
        shard.state.guarded = True
