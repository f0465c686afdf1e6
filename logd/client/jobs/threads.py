"""Running jobs in threads. Compiled."""

import threading
from collections.abc import Callable
from typing import cast

from logd.client.drivers.threads import ThreadDriver
from logd.client.jobs import handlers
from logd.client.jobs.shift import Runner, Shift
from logd.client.jobs.signals import stopped_by_sigterm
from logd.client.session import logger
from segments.record import Record

Handler = Callable[[Record], object]


class Worker:
    """A member of a work group, with a thread for each job that it may run at once."""

    def __init__(self, driver: ThreadDriver, shift: Shift, handler: Handler) -> None:
        handlers.check(handler, blocking=True)
        self._driver = driver
        self._shift = shift
        self._handler = handler
        self._wanted = threading.Condition(cast(threading.Lock, driver.lock))
        shift.crew = self

    def run(self) -> None:
        """Run jobs until `stop`, SIGTERM or Ctrl-C. Running jobs then finish, and the others are handed back."""
        with stopped_by_sigterm(self._shift):
            try:
                self._driver.run(self._shift.run())
            except KeyboardInterrupt:
                logger.warning("Letting the running jobs finish. Press Ctrl-C again to leave them.")
                self.stop()
                self._driver.run(self._shift.run())
                raise
            finally:
                self._driver.run(self._shift.leave())

    def stop(self) -> None:
        """Any thread, a handler or a signal handler may call this."""
        self._shift.stopped = True

    def hire(self, runner: Runner) -> None:
        threading.Thread(target=self._serve, args=[runner], name="logd-job", daemon=True).start()

    def wake(self, count: int) -> None:
        self._wanted.notify(count)

    def _serve(self, runner: Runner) -> None:
        """A thread cannot be stopped, so one whose job times out is replaced, and ends when its handler does."""
        error: BaseException | None = None
        while (job := self._next(runner, error)) is not None:
            error = None
            try:
                if (result := self._handler(job)) is not None:
                    handlers.check_result(result)
            except BaseException as raised:
                error = raised

    def _next(self, runner: Runner, error: BaseException | None) -> Record | None:
        shift = self._shift
        with self._driver.lock:
            while True:
                job = shift.next(runner, error)
                if shift.session.outgoing:
                    self._driver.send()
                    runner.began = shift.session.clock()
                if shift.stopped:
                    self._driver.poke()
                if job is not None or runner.dismissed or shift.over:
                    return job
                self._wanted.wait()
