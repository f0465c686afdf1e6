"""The jobs that are near a worker, each key's in order. Their records are a cache of bounded size. Compiled."""

from collections import OrderedDict, deque
from typing import Final, final

from mypy_extensions import mypyc_attr

from logd.state.jobs.agenda import Stretch
from logd.state.jobs.intake import Intake
from logd.state.jobs.ledger import Ledger
from logd.state.shard import Context
from segments.record import Record
from segments.stored import PRIORITIES

MAX_JOBS: Final = 250_000  # of each priority
_MAX_CACHED: Final = 8 * 1024 * 1024
_COST_OF_A_RECORD: Final = 200
_STALE_MS: Final = 20  # records that no worker has needed for this long make way for later ones

_BLOCKED: Final = 0  # behind another job of its key
_READY: Final = 1
_OUT: Final = 2  # running, or waiting to run again
_GONE: Final = 3


@final
@mypyc_attr(acyclic=True)
class Page:
    """The jobs of one stretch."""

    def __init__(self, stretch: Stretch) -> None:
        self.stretch: Final = stretch
        self.ids: list[int] = []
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


@final
class Lane:
    def __init__(self, priority: int) -> None:
        self.priority: Final = priority
        self.ready: Final[deque[Job]] = deque()
        self.keys: Final[dict[bytes, deque[Job] | None]] = {}  # those that a job holds, with the jobs behind it
        self.count = 0


@final
class Window:
    def __init__(self, ledger: Ledger, intake: Intake) -> None:
        self.jobs: Final[dict[int, Job]] = {}
        self.lanes: Final = [Lane(priority) for priority in range(len(PRIORITIES))]
        self.effort = 0  # what this call may still do. Each page that is read takes from it
        self.curbed = False  # whether a job may have been missed for want of effort or of room in the cache
        self._ledger: Final = ledger
        self._intake: Final = intake
        self._cached: Final[OrderedDict[Page, None]] = OrderedDict()
        self._size = 0

    def front(self, context: Context, lane: Lane) -> Job | None:
        """The lane's next job, which stays there until it is checked out or forgotten."""
        ready = lane.ready
        while ready or self._load(context, lane):
            if ready:
                job = ready[0]
                if job.state == _READY:
                    return job
                ready.popleft()
        return None

    def record(self, context: Context, job: Job) -> Record | None:
        """None if it turns out to be damaged, and the job is then gone."""
        page = job.page
        if job.record is None:
            for id, record, _ in self._read(context, page):
                if (each := self.jobs.get(id)) and each.page is page:
                    each.record = record
            for id in page.ids:
                if (each := self.jobs.get(id)) and each.record is None:
                    self.forget(id)
        elif page.used != context.now:
            page.used = context.now
            self._cached.move_to_end(page)
        return job.record

    def check_out(self, lane: Lane, job: Job) -> None:
        """The front job leaves the lane, and goes on holding its key."""
        lane.ready.popleft()
        if job.state == _READY:
            job.state = _OUT

    def give_back(self, id: int) -> None:
        job = self.jobs.get(id)
        if job is not None and job.state == _OUT:
            job.state = _READY
            self.lanes[job.page.stretch.priority].ready.appendleft(job)

    def forget(self, id: int) -> None:
        job = self.jobs.pop(id, None)
        if job is None:
            return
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
        # Reading on while the cached records are in use would push them out, only to read them again.
        crowded = self._size >= _MAX_CACHED and abs(context.now - next(iter(self._cached)).used) < _STALE_MS
        if self.effort <= 0 or (crowded and lane.count):
            self.curbed = True
            return False
        page, jobs, keys, unfinished = Page(stretch), self.jobs, lane.keys, self._ledger.work.unfinished
        found = self._read(context, page)
        self._intake.pop(lane.priority)
        whole = unfinished.contains_range(stretch.first, stretch.end)
        for id, record, expires in found:
            if (whole or id in unfinished) and id not in jobs:
                job = jobs[id] = Job(id, page, record, expires)
                page.ids.append(id)
                key = record.key
                if key is None or key not in keys:
                    job.state = _READY
                    lane.ready.append(job)
                    if key is not None:
                        keys[key] = None
                elif (behind := keys[key]) is None:
                    keys[key] = deque([job])
                else:
                    behind.append(job)
        page.left = len(page.ids)
        lane.count += page.left
        if not page.left:
            self._evict(page)
        return True

    def _read(self, context: Context, page: Page) -> list[tuple[int, Record, int]]:
        """Each record with its id and its time to expire. They count as cached from now on."""
        stretch, ledger = page.stretch, self._ledger
        found: list[tuple[int, Record, int]] = []
        at, size = stretch.first, 0
        while at < stretch.end:
            batches, at = ledger.read(context, at, stretch.end, stretch.position if at == stretch.first else None)
            for head, batch in batches:
                for id, record in ledger.records(stretch.first, stretch.end, batch):
                    found.append((id, record, head.expires))
                    size += record.size + _COST_OF_A_RECORD
        while self._size >= _MAX_CACHED:
            self._evict(next(iter(self._cached)))
        page.size, page.used = size, context.now
        self._cached[page] = None
        self._size += size
        self.effort -= len(found) + 20
        return found

    def _evict(self, page: Page) -> None:
        if page in self._cached:
            del self._cached[page]
            self._size -= page.size
        kept = []
        for id in page.ids if page.left else ():
            if (job := self.jobs.get(id)) and job.page is page:
                job.record = None
                kept.append(id)
        page.ids = kept
