"""SIGTERM stops every shift of the process, unless the program handles that signal itself."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from logd.client.jobs.shift import Shift

_shifts: list[Shift] = []


def _stop_all(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second one ends the process
    for shift in _shifts:
        shift.stopped = True


@contextmanager
def stopped_by_sigterm(shift: Shift) -> Iterator[None]:
    main = threading.current_thread() is threading.main_thread()
    if main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _stop_all)
    _shifts.append(shift)
    try:
        yield
    finally:
        _shifts.remove(shift)
        if main and not _shifts and signal.getsignal(signal.SIGTERM) is _stop_all:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
