"""The jobs that are near a worker, each key's in order. Their records are a cache of bounded size. Compiled."""

from collections import OrderedDict, deque
from typing import Final, final

from mypy_extensions import mypyc_attr

from logd.protocol.operations import Handed
from logd.state.jobs.agenda import Stretch
from logd.state.jobs.ids import offset_of, partition_of
from logd.state.jobs.intake import Intake
from logd.state.jobs.ledger import Ledger
from logd.state.shard import Context
from segments.record import Record
from segments.stored import PRIORITIES

MAX_JOBS: Final = 250_000  # of each priority
_MAX_CACHED: Final = 16 * 1024 * 1024
_COST_OF_A_RECORD: Final = 200

_BLOCKED: Final = 0  # behind another job of its key
_READY: Final = 1
_OUT: Final = 2  # running, or waiting to run again
_GONE: Final = 3


@final
class Worker:
    def __init__(self, concurrency: int = 0) -> None:
        self.concurrency: Final = concurrency
        self.held = 0
        self.capacity = 0
        self.idle_since: int | None = None  # while it could run more than it holds
        self.turn = -1  # of the latest request that was given jobs
        self.given: list[Handed] = []  # until a later request shows that they arrived


@final
@mypyc_attr(acyclic=True)
class Page:
    """The jobs of one stretch."""

    def __init__(self, stretch: Stretch) -> None:
        self.stretch: Final = stretch
        self.partition: Final = partition_of(stretch.first)
        self.base: Final = stretch.first - offset_of(stretch.first)
        self.jobs: list[Job] = []  # emptied with its last job, which ends the cycle
        self.left = 0
        self.size = 0  # while its records are cached
        self.used = 0


@final
@mypyc_attr(acyclic=True)
class Job:
    def __init__(self, id: int, page: Page, record: Record, expires: int) -> None:
        self.id: Final = id
        self.page: Final = page
        self.key: Final = record.key
        self.expires: Final = expires
        self.due = page.stretch.due
        self.record: Record | None = record
        self.state = _BLOCKED
        self.worker: Worker | None = None


@final
class Lane:
    def __init__(self, priority: int) -> None:
        self.priority: Final = priority
        self.ready: Final[deque[Job]] = deque()
        self.keys: Final[dict[bytes, deque[Job] | None]] = {}  # those that a job holds, with the jobs behind it
        self.count = 0


@final
class Window:
    def __init__(self, ledger: Ledger, intake: Intake, claims: dict[int, Worker]) -> None:
        self.claims: Final = claims  # jobs that workers hold, and that are not in the window yet
        self.jobs: Final[dict[int, Job]] = {}
        self.lanes: Final = [Lane(priority) for priority in range(len(PRIORITIES))]
        self.effort = 0  # what this call may still do. Each page that is read takes from it
        self.eager = False  # whether to read on past a full cache, at the cost of reading those records again
        self.curbed = False  # whether a job may have been missed for want of effort or of room in the cache
        self._ledger: Final = ledger
        self._intake: Final = intake
        self._cached: Final[OrderedDict[Page, None]] = OrderedDict()
        self._size = 0

    def front(self, context: Context, lane: Lane, insist: bool) -> Job | None:
        """The lane's next job, which stays there until it is checked out or forgotten.

        Unless `insist`, one page whose jobs all wait for their keys ends the search.
        """
        ready = lane.ready
        while ready or self._load(context, lane):
            if ready:
                job = ready[0]
                if job.state == _READY:
                    return job
                ready.popleft()
            elif not insist:
                break
        return None

    def record(self, context: Context, job: Job) -> Record | None:
        """None if it turns out to be damaged, and the job is then gone."""
        page = job.page
        if job.record is None:
            found = {page.base + each.offset: each for _, records in self._read(context, page) for each in records}
            for each in page.jobs.copy():
                if each.state != _GONE:
                    each.record = found.get(each.id)
                    if each.record is None:
                        self.forget(each.id)
        elif page.used != context.now:
            page.used = context.now
            self._cached.move_to_end(page)
        return None if job.record is None else self._ledger.original(job.id, job.record)

    def check_out(self, lane: Lane, job: Job) -> None:
        """The front job leaves the lane, and goes on holding its key."""
        lane.ready.popleft()
        if job.state == _READY:
            job.state = _OUT

    def give_back(self, id: int) -> None:
        job = self.jobs.get(id)
        if job is not None and job.state == _OUT and job.worker is None:
            job.state = _READY
            self.lanes[job.page.stretch.priority].ready.appendleft(job)

    def holder(self, id: int) -> Worker | None:
        job = self.jobs.get(id)
        return self.claims.get(id) if job is None else job.worker

    def holders(self) -> dict[int, Worker]:
        return self.claims | {job.id: job.worker for job in self.jobs.values() if job.worker is not None}

    def assign(self, id: int, worker: Worker | None) -> None:
        if before := self.holder(id):
            before.held -= 1
        if worker:
            worker.held += 1
        if job := self.jobs.get(id):
            job.worker = worker
        elif worker:
            self.claims[id] = worker
        else:
            self.claims.pop(id, None)

    def close(self) -> None:
        for job in self.jobs.values():
            job.page.jobs = []

    def forget(self, id: int) -> None:
        job = self.jobs.pop(id, None)
        if job is None:
            self.assign(id, None)
            return
        if job.worker is not None:
            job.worker.held -= 1
        page = job.page
        lane = self.lanes[page.stretch.priority]
        if job.key is not None and job.state != _BLOCKED:
            self._pass_key(lane, job.key)
        job.state, job.record = _GONE, None
        lane.count -= 1
        page.left -= 1
        if not page.left:
            self._evict(page)

    def _pass_key(self, lane: Lane, key: bytes) -> None:
        behind = lane.keys[key]
        while behind:
            job: Job = behind.popleft()
            if job.state == _BLOCKED:
                job.state = _READY
                lane.ready.append(job)
                return
        del lane.keys[key]

    def _load(self, context: Context, lane: Lane) -> bool:
        stretch = self._intake.first(lane.priority)
        if stretch is None or lane.count >= MAX_JOBS:
            return False
        if self.effort <= 0 or (self._size >= _MAX_CACHED and lane.count and not self.eager):
            self.curbed = True
            return False
        page, jobs, unfinished = Page(stretch), self.jobs, self._ledger.work.unfinished
        found = self._read(context, page)
        self._intake.pop(lane.priority)
        whole = unfinished.contains_range(stretch.first, stretch.end)
        for expires, records in found:
            for record in records:
                id = page.base + record.offset
                if whole or id in unfinished:
                    job = Job(id, page, record, expires)
                    if jobs.setdefault(id, job) is job:
                        self._line_up(lane, job)
        page.left = len(page.jobs)
        lane.count += page.left
        if not page.left:
            self._evict(page)
        return True

    def _line_up(self, lane: Lane, job: Job) -> None:
        job.page.jobs.append(job)
        if self.claims:
            job.worker = self.claims.pop(job.id, None)
        key, keys = job.key, lane.keys
        if key is None or key not in keys:
            job.state = _READY
            lane.ready.append(job)
            if key is not None:
                keys[key] = None
        elif (behind := keys[key]) is None:
            keys[key] = deque([job])
        else:
            behind.append(job)

    def _read(self, context: Context, page: Page) -> list[tuple[int, list[Record]]]:
        """Each batch's time to expire, and its records. They count as cached from now on."""
        stretch, ledger = page.stretch, self._ledger
        found: list[tuple[int, list[Record]]] = []
        at, size, count = stretch.first, 0, 0
        while at < stretch.end:
            batches, at = ledger.read(context, at, stretch.end, stretch.position if at == stretch.first else None)
            for head, batch in batches:
                records = ledger.records(stretch.first, stretch.end, batch)
                found.append((head.expires, records))
                count += len(records)
                for record in records:
                    size += record.size + _COST_OF_A_RECORD
        while self._size >= _MAX_CACHED:
            self._evict(next(iter(self._cached)))
        page.size, page.used = size, context.now
        self._cached[page] = None
        self._size += size
        self.effort -= count + 20
        return found

    def _evict(self, page: Page) -> None:
        if page in self._cached:
            del self._cached[page]
            self._size -= page.size
        page.jobs = [job for job in page.jobs if job.state != _GONE] if page.left else []
        for job in page.jobs:
            job.record = None
