"""Ctrl-C and SIGTERM, which mean the same."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_GRACE_SECONDS = 3
ECHO_SECONDS = 0.2  # timeout(1) and other wrappers deliver one signal twice


@contextmanager
def handling(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


@contextmanager
def stopping_with(stop: Callable[[], None]) -> Iterator[threading.Event]:
    """The first signal sets the event and calls `stop`, so that the block can end between two records.

    A block that is stuck gets KeyboardInterrupt at the second signal, or after a few seconds.
    """
    asked, asked_at = threading.Event(), 0.0
    insist = threading.Timer(_GRACE_SECONDS, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))

    def on_signal(*_: object) -> None:
        nonlocal asked_at
        if not asked_at:
            asked_at = time.monotonic()
            asked.set()
            insist.start()
            stop()
        elif time.monotonic() > asked_at + ECHO_SECONDS:
            raise KeyboardInterrupt

    with handling(on_signal):
        try:
            yield asked
        finally:
            insist.cancel()
