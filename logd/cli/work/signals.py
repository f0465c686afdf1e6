"""A worker's first signal lets running jobs finish, and its second does not."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from logd.cli.interrupts import ECHO_SECONDS, handling


class Signals:
    def __init__(self) -> None:
        self.stopping = False
        self.insisted = False
        self._first = 0.0

    @contextmanager
    def calling(self, stop: Callable[[], object], abandon: Callable[[], object]) -> Iterator[None]:
        def on_signal(number: int, _: object) -> None:
            if not self.stopping:
                self.stopping, self._first = True, time.monotonic()
                stop()
                with suppress(OSError):  # not `say`, since the signal may have come in the middle of a print
                    os.write(2, b"Stopping once the running jobs have finished. A second signal does not wait.\n")
            elif not self.insisted and time.monotonic() > self._first + ECHO_SECONDS:
                self.insisted = True
                signal.signal(number, signal.SIG_DFL)  # the way out of a handler that blocks its event loop
                abandon()

        with handling(on_signal):
            yield
