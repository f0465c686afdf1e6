"""What a forked child must not keep of its parent's broker.

A child that kept the lock would stop anyone from taking over, and one that kept a socket would hide the broker's end
from the client at its other end.
"""

import os
import threading
from typing import Protocol
from weakref import WeakSet


class Closable(Protocol):
    def close(self) -> None: ...


postponed = threading.RLock()  # no fork happens while this is held: hold it from an opening to `close_in_children`

_private: WeakSet[Closable] = WeakSet()


def close_in_children(resource: Closable) -> None:
    with postponed:
        _private.add(resource)


def _close_private() -> None:
    postponed.release()
    for resource in list(_private):
        resource.close()
    _private.clear()


os.register_at_fork(before=postponed.acquire, after_in_parent=postponed.release, after_in_child=_close_private)
