"""What a worker tells of its jobs: each failure as it happens, and the totals."""

import inspect
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from logd import Job
from logd.cli.output import say
from logd.cli.work.handlers import Function
from logd.client.jobs.handlers import check_result
from logd.client.session import logger


class Worked(Struct):
    topic: str
    group: str
    done: int
    failed: int  # attempts


class Tally:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._lock = threading.Lock()
        self.started = 0
        self.done = 0

    @property
    def failed(self) -> int:
        """Once the worker has ended in good order."""
        return self.started - self.done

    def summary(self, topic: str, group: str) -> Worked:
        return Worked(topic, group, self.done, self.failed)

    def blocking(self, function: Function, on_failure: Callable[[Exception], None]) -> Function:
        def counted(job: Job) -> None:
            with self._lock:
                self.started += 1
            began = time.monotonic()
            try:
                if (result := function(job)) is not None:
                    check_result(result)
            except Exception as error:
                on_failure(error)
                raise
            if time.monotonic() - began < self._timeout:  # a thread outlives the attempt that timed out
                with self._lock:
                    self.done += 1

        return counted

    def awaiting(self, function: Function, on_failure: Callable[[Exception], None]) -> Function:
        async def counted(job: Job) -> None:
            self.started += 1
            try:
                if inspect.isawaitable(result := function(job)):
                    await result
            except Exception as error:
                on_failure(error)
                raise
            self.done += 1

        return counted


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # jobs go on when nobody is listening
            say(*self.format(record).split("\n"))


@contextmanager
def failures_said() -> Iterator[None]:
    """An exception may quote a record, so the client's warnings must not reach a terminal as they are."""
    handler, before = _Saying(logging.WARNING), logger.propagate
    logger.addHandler(handler)
    logger.propagate = logger.disabled = False  # importing a handler may have configured logging
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = before
