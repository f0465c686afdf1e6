"""A broker in a thread of a program that has other things to do."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future

from logd.protocol.errors import Error
from segments.disk import Disk
from segments.errors import as_error

logger = logging.getLogger("logd")

_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}  # for faulthandler to report

# A child that was forked in the middle of an import would find the module half made, and locked.
_importing = threading.Lock()
os.register_at_fork(before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release)


class Host:
    """Takes over the disk, and closes it when it ends. The end of the program is like a crash, and loses nothing."""

    def __init__(self, disk: Disk, listener: socket.socket, has_ended: Callable[[str], bool] = lambda _: False) -> None:
        self.failure: Error | None = None
        self.ended = threading.Event()
        self._disk = disk
        self._settled = threading.Event()  # it serves, or has ended
        self._stop: Future[None] = Future()
        try:
            threading.Thread(target=self._run, args=[listener, has_ended], name="logd-host", daemon=True).start()
        except RuntimeError as error:
            raise Error(f"Cannot host {disk.root} ({error}). Close the client before the program ends.") from None

    def wait_until_serving(self) -> None:
        self._settled.wait()
        if self.failure:
            raise self.failure

    def stop(self) -> None:
        """Ask for a clean end. This does not wait for it."""
        self._stop.cancel()

    def _run(self, listener: socket.socket, has_ended: Callable[[str], bool]) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - _FAULTS)  # they are the program's
        try:
            with _importing:
                from logd.embedded.guest import serve  # it brings trio, which those who only connect do without

            serve(self._disk, listener, has_ended, self._settled.set, self._stop)
        except BaseException as error:
            known = as_error(error, self._disk.root)
            self.failure = known or Error(f"A fault in logd stopped the broker of {self._disk.root}. See the log.")
            if self._settled.is_set() or not known:  # a failure to start has a caller waiting to be told
                logger.error("The broker in this process stopped. %s", self.failure, exc_info=not known)
        finally:
            self._disk.close()
            self.ended.set()
            self._settled.set()
