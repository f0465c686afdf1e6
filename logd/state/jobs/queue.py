"""Which worker has which job, and what becomes of one that fails. Compiled."""

import heapq
import random
from collections import deque
from contextlib import suppress
from typing import Final, final

from pyroaring import BitMap64

from logd.protocol import operations as op
from logd.protocol.units import format_time
from logd.state.entries import Tried
from logd.state.jobs.ids import partition_of
from logd.state.jobs.intake import Intake
from logd.state.jobs.ledger import Ledger
from logd.state.jobs.window import Job, Lane, Window
from logd.state.model import Try
from logd.state.shard import Context, Slow
from segments.span import LATEST
from segments.stored import LOW

_EFFORT: Final = 4000  # about the records that one call handles before other requests get their turn
_COST_OF_A_BURIAL: Final = 20
_MAX_REPLY: Final = 1024 * 1024
_SORTING_MS: Final = 1000  # how long workers wait for the jobs to be sorted, in case an urgent one is at the end
_SUSPECT_AT: Final = 2  # deaths of a job's workers, after which it runs alone
_LONGEST_BACKOFF: Final = 3_600_000
_UNTRIED: Final = Try()


@final
class Worker:
    def __init__(self, concurrency: int = 0) -> None:
        self.concurrency: Final = concurrency
        self.held: Final[set[int]] = set()
        self.capacity = 0
        self.turn = -1  # of the latest request that was given jobs
        self.given: list[op.Handed] = []  # until a later request shows that they arrived


@final
class Queue:
    def __init__(self, ledger: Ledger, workers: dict[str, Worker], now: int) -> None:
        self.ledger: Final = ledger
        self.workers: Final = workers
        self.intake: Final = Intake(ledger)
        self.window: Final = Window(ledger, self.intake)
        self.retries: Final[list[tuple[int, int]]] = []  # a heap of times and ids
        self.holders: Final = {id: worker for worker in workers.values() for id in worker.held}
        self.ended = 0  # the jobs that workers have finished
        self.durations: Final[deque[tuple[float, float]]] = deque(
            maxlen=1000
        )  # seconds, and how many jobs each stands for
        self._suspects: Final[deque[Job]] = deque()
        self._examiner: Worker | None = None  # the one worker that runs suspects, each with nothing beside it
        self._began: Final = now

    @property
    def backlog(self) -> int:
        """The jobs that are known to be due, running or waiting for a retry."""
        unfinished, intake = self.ledger.work.unfinished, self.intake
        return len(unfinished) - unfinished.intersection_cardinality(intake.delayed | intake.unsorted)

    def oldest(self, priority: int) -> int:
        """Since when a job of this priority has been waiting for a worker, or LATEST."""
        ready = self.window.lanes[priority].ready
        return min(self.intake.oldest(priority), ready[0].due if ready else LATEST)

    def next_time(self) -> int:
        """When a delayed job or a retry next falls due."""
        first = self.intake.later.first()
        return min(first.due if first else LATEST, self.retries[0][0] if self.retries else LATEST)

    def added(self, context: Context, first: int, end: int) -> None:
        """Sort what was just appended, while it is still in memory."""
        backlogged = bool(self.intake.unsorted)
        self.intake.unsorted.add_range(first, end)
        with suppress(Slow):  # `tend` goes on with it
            while not backlogged and self.intake.behind:
                self.intake.step(context)

    def tend(self, context: Context, expire: bool) -> None:
        """Do a share of the work that time brings. `window.curbed` says whether more is left."""
        window, now = self.window, context.now
        window.effort, window.curbed = _EFFORT, not self.intake.advance(now, _EFFORT // 10)
        due: list[int] = []
        while self.retries and self.retries[0][0] <= now and len(due) < _EFFORT:
            due.append(heapq.heappop(self.retries)[1])
        self._give_back(due)
        while self.intake.behind and window.effort > 0:
            window.effort -= self.intake.step(context)
        window.curbed |= self.intake.behind
        if expire:
            window.effort = _EFFORT
            for lane in window.lanes:
                if lane.ready or self.intake.expiring:
                    self._next(context, lane)

    def bury_soon(self, context: Context) -> None:
        """Make dead letters of the jobs that have failed for the last time, unless that needs the disk."""
        with suppress(Slow):
            self.tend(context, True)

    def take(self, context: Context, worker: Worker) -> list[op.Handed]:
        self.tend(context, False)
        handed: list[op.Handed] = []
        if self.intake.behind and abs(context.now - self._began) < _SORTING_MS:
            return handed
        self.window.effort = _EFFORT
        try:
            if not self._examines(worker):
                self._fill(context, worker, handed)
            while not worker.held and worker.capacity and self._examines(worker):
                if self._suspects[0].id not in self.holders:
                    self._hand(context, worker, self._suspects[0], handed)
                self._suspects.popleft()
        except Slow:
            if not handed:
                raise
        return handed

    def claim(self, worker: Worker, id: int) -> None:
        """A worker that has reconnected keeps a job, unless another has been given it."""
        if id in self.ledger.work.unfinished and self.holders.setdefault(id, worker) is worker:
            worker.held.add(id)

    def finish(self, ids: list[int]) -> None:
        """Whoever says so, since a job that ran to its end need not run again. A replay's job must have been held."""
        replaying, holders, window = self.ledger.work.replaying, self.holders, self.window
        if replaying:
            ids = [id for id in ids if id in holders or id not in replaying]
        for id in ids:
            holder = holders.pop(id, None)
            if holder is not None:
                holder.held.discard(id)
            window.forget(id)
        self.ledger.finish(BitMap64(ids))

    def release(self, worker: Worker, ids: list[int]) -> None:
        """Take back jobs, if this worker has them."""
        held = [id for id in dict.fromkeys(ids) if id in worker.held]
        for id in held:
            worker.held.remove(id)
            del self.holders[id]
        self._give_back(held)

    def fail(self, now: int, worker: Worker, failure: op.Failed) -> None:
        """The attempt's number makes a report that is sent twice count once."""
        tried = self.ledger.work.tries.get(failure.id, _UNTRIED)
        if self.holders.get(failure.id, worker) is worker and failure.attempt == tried.attempts + 1:
            if job := self.window.jobs.get(failure.id):
                job.due = now
            spent = Try(failure.attempt, tried.deaths, 0, tried.blamed)
            self._spend(now, failure.id, spent, failure.error, failure.after_ms, failure.final)
        self.release(worker, [failure.id])

    def lose(self, name: str, died_at: int | None, cause: str) -> None:
        """A worker has left, or died. Only a job that it had alone is blamed for that."""
        worker = self.workers.pop(name, None)
        if worker is None:
            return
        if self._examiner is worker:
            self._examiner = None
        self.release(worker, [each[0] for each in worker.given])
        if died_at is not None:
            self._blame(died_at, worker, cause)
        self.release(worker, sorted(worker.held))

    def shed(self, context: Context, most: int, before: int, error: str) -> int:
        """Bury up to `most` low-priority jobs that fell due before a time, the oldest first. Returns how many."""
        window, count = self.window, 0
        window.effort = _EFFORT + 2 * most * _COST_OF_A_BURIAL
        while count < most and (job := self._next(context, window.lanes[LOW])) and job.due < before:
            self._bury(context, job, error)
            count += 1
        return count

    def _blame(self, now: int, worker: Worker, cause: str) -> None:
        work = self.ledger.work
        found = {id: work.tries.get(id, _UNTRIED) for id in worker.held if id in work.unfinished}
        if len(worker.held) == 1:
            for id, tried in found.items():
                attempts = tried.attempts + 1 + (0 if tried.blamed else tried.deaths)
                self._spend(
                    now, id, Try(attempts, tried.deaths + 1, 0, True), f"Its worker died: {cause}.", None, False
                )
        elif found:
            witnessed = {id: Try(each.attempts, each.deaths + 1, each.due, each.blamed) for id, each in found.items()}
            self.ledger.shard.record(Tried(self.ledger.group.name, witnessed))

    def _examines(self, worker: Worker) -> bool:
        """Whether this worker is to be given nothing but suspects, one at a time."""
        if self._examiner is worker and not worker.held and not self._suspects:
            self._examiner = None
        elif self._examiner is None and self._suspects and worker.capacity:
            self._examiner = worker
        return self._examiner is worker

    def _fill(self, context: Context, worker: Worker, handed: list[op.Handed]) -> None:
        size, wanted = 0, worker.capacity - len(worker.held)
        for lane in self.window.lanes:
            while len(handed) < wanted and size < _MAX_REPLY:
                job = self._next(context, lane)
                if job is None:
                    break
                size += self._hand(context, worker, job, handed)
                self.window.check_out(lane, job)

    def _hand(self, context: Context, worker: Worker, job: Job, handed: list[op.Handed]) -> int:
        record, work, id = self.window.record(context, job), self.ledger.work, job.id
        if record is None:
            return 0
        attempt = work.tries.get(id, _UNTRIED).attempts + 1 if work.tries else 1
        replayed = self.ledger.group.replay is not None and id in work.replaying
        handed.append(
            (
                id,
                partition_of(id),
                record.offset,
                record.timestamp,
                record.key,
                record.value,
                record.packed_headers,
                replayed,
                attempt,
            )
        )
        worker.held.add(id)
        self.holders[id] = worker
        return record.size

    def _next(self, context: Context, lane: Lane) -> Job | None:
        """The lane's first job that can run now. Those before it are moved to where they belong."""
        window, tries, now = self.window, self.ledger.work.tries, context.now
        while (job := window.front(context, lane)) is not None:
            tried = tries.get(job.id, _UNTRIED) if tries else _UNTRIED
            if job.id in self.holders:
                window.check_out(lane, job)
            elif tried is _UNTRIED and job.expires > now:
                return job
            elif tried.last_error is not None or job.expires <= now:
                if window.effort <= 0:
                    window.curbed = True
                    return None
                self._bury(context, job, tried.last_error or f"It expired at {format_time(job.expires)}.")
            elif tried.due > now:
                window.check_out(lane, job)
                job.due = tried.due
                heapq.heappush(self.retries, (min(tried.due, job.expires), job.id))
            elif tried.deaths >= _SUSPECT_AT:
                window.check_out(lane, job)
                self._suspects.append(job)
            else:
                return job
        return None

    def _bury(self, context: Context, job: Job, error: str) -> None:
        if record := self.window.record(context, job):
            self.ledger.bury(context.now, job.id, record, job.page.stretch.priority, error)
            self.window.forget(job.id)
        self.window.effort -= _COST_OF_A_BURIAL

    def _give_back(self, ids: list[int]) -> None:
        for id in reversed(ids):
            self.window.give_back(id)

    def _spend(self, now: int, id: int, spent: Try, error: str, wait: int | None, final: bool) -> None:
        group, attempts = self.ledger.group, spent.attempts
        if id in self.ledger.work.unfinished:
            if wait is None:
                backoff = group.settings.backoff_ms
                doubled = min(backoff << min(attempts - 1, 32), max(backoff, _LONGEST_BACKOFF))
                wait = int(doubled * random.uniform(0.75, 1.25))
            last_error = error if final or attempts >= group.settings.attempts else None
            tried = Try(attempts, spent.deaths, now + wait, spent.blamed, last_error)
            self.ledger.shard.record(Tried(group.name, {id: tried}, error))
