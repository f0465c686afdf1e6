"""Whether a folder is one to keep a log in."""

import os
import pwd
from contextlib import suppress
from pathlib import Path

from logd.broker.shared import SOCKET
from logd.embedded.presence import CLIENTS
from logd.protocol.errors import Invalid
from segments.disk import LOCK
from segments.journal import FILES
from segments.snapshot import COPIES

_BEFORE_ANY_DATA = {LOCK, SOCKET, CLIENTS, "lost+found"}


def prepare(folder: Path) -> None:
    """Make the folder if need be. One that is refused is left as it was."""
    with suppress(FileExistsError):
        os.makedirs(folder, mode=0o700)
    names = set(os.listdir(folder))
    others = sorted(name for name in names - _BEFORE_ANY_DATA if not name.startswith("."))
    if others and names.isdisjoint(FILES + COPIES):
        raise Invalid(
            f"{folder} holds other files, such as {others[0]!r}, and no logd data. "
            f"Name a new or empty folder, such as file:{folder / 'logd-data'}"
        )
    if LOCK in names and os.geteuid() == 0 and (owner := (folder / LOCK).stat().st_uid):
        user = _user(owner)
        raise Invalid(f"{folder} belongs to user {user}, who could not read what root wrote there. Run this as {user}.")


def _user(id: int) -> str:
    try:
        return pwd.getpwuid(id).pw_name
    except KeyError:
        return str(id)
