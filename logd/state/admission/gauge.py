"""The one source of a group's figures, for its limits and for whoever shows them."""

import math
from bisect import bisect_left
from contextlib import suppress
from itertools import accumulate

from logd.protocol.results import Pressure
from logd.state.admission.backlog import Backlog, JobBacklog, StreamBacklog
from logd.state.admission.meter import Meter, Sample
from logd.state.entries.limits import Excused
from logd.state.jobs.queues import queue_of
from logd.state.model import Allowance, Group
from logd.state.shard import Context, Slow
from segments.span import LATEST


class Gauge:
    def __init__(self, context: Context, group: Group, basis: object) -> None:
        self.group = group
        self.basis = basis
        self.queue = queue_of(context, group) if group.work else None
        self.backlog: Backlog = JobBacklog(self.queue) if self.queue else StreamBacklog(context.shard, group)
        self.meter = Meter()
        self.oldest: dict[str, int] = {}  # by topic, as last described
        self.staffed = bool(group.members)
        self.staffed_at = context.now  # when its first member came, or its last one left

    def count_members(self, now: int) -> None:
        if self.staffed != bool(self.group.members):
            self.staffed, self.staffed_at = not self.staffed, now

    def look(self, context: Context, appending: bool = False) -> int:
        """Lower the allowances to the backlog. Returns the part of it that counts towards the limits.

        A backlog is lowest just before an append, so looking then is enough to make this exact.
        """
        return self._count(context, self.backlog.sizes(), appending)

    def _count(self, context: Context, sizes: dict[str, int], appending: bool = False) -> int:
        group, now = self.group, context.now
        if self.meter.due(now) and not self.backlog.sorting:
            self.meter.note(self._sample(now, sizes))
        if group.replay:
            return 0
        for topic, allowance in list(group.allowances.items()):
            size = sizes.get(topic, 0)
            if size < allowance.records or allowance.since == LATEST or (appending and size == allowance.records):
                context.shard.record(Excused(group.name, topic, Allowance(min(size, allowance.records), now)))
        return sum(sizes.values()) - sum(each.records for each in group.allowances.values())

    def waiting_since(self, topic: str, oldest: int) -> int:
        """When a wait began, for the limit on age. Time that went on catching up is left out."""
        allowance = self.group.allowances.get(topic)
        return max(oldest, allowance.since) if allowance else oldest

    def rates(self, now: int) -> tuple[float, float] | None:
        return self.meter.rates(self._sample(now, self.backlog.sizes()))

    def describe(self, context: Context, may_read: bool, most: int = LATEST) -> Pressure:
        """Unless `may_read`, an age that only the disk knows is left out. `most` bounds the reads for each topic."""
        now, settings, oldest = context.now, self.group.settings, {}
        with suppress(OSError, *[] if may_read else [Slow]):
            self.backlog.sort(context)
            oldest = {topic: self.backlog.oldest(context, topic, most) for topic in self.group.topics}
        self.count_members(now)
        self.oldest, sizes = oldest, self.backlog.sizes()
        counted, size = self._count(context, sizes), sum(sizes.values())
        first = min(oldest.values(), default=LATEST)
        since = min((self.waiting_since(*each) for each in oldest.items()), default=LATEST) if counted else LATEST
        arrival, service = self.meter.rates(self._sample(now, sizes)) or (None, None)
        growth = (arrival or 0.0) - (service or 0.0)
        ends = []
        if settings.max_backlog and not self.group.replay:
            room = settings.max_backlog - counted
            ends.append(0.0 if room <= 0 else room / growth if growth > 0 else math.inf)
        if settings.max_age_ms and since != LATEST:
            # The front of the line moves on by service / arrival seconds in each second.
            left = (settings.max_age_ms - (now - since)) / 1000
            aging = growth / arrival if arrival else float(service == 0)
            ends.append(0.0 if left <= 0 else left / aging if aging > 0 else math.inf)
        durations = sorted(self.queue.durations) if self.queue else []
        workers = sum(each.concurrency for each in self.queue.workers.values()) if self.queue else self._members()
        return Pressure(
            backlog=size,
            counted=counted,
            oldest_seconds=None if first == LATEST else max(now - first, 0) / 1000,
            arrival_rate=arrival,
            service_rate=service,
            p50_seconds=_quantile(durations, 0.5),
            p99_seconds=_quantile(durations, 0.99),
            drain_seconds=0.0 if not size else size / -growth if growth < 0 else None,
            full_seconds=min((each for each in ends if each != math.inf), default=None),
            workers=workers,
            workers_needed=_needed(workers, size, arrival, service, durations),
        )

    def _sample(self, now: int, sizes: dict[str, int]) -> Sample:
        return Sample(now, sum(sizes.values()), *self.backlog.departures())

    def _members(self) -> int:
        return len({each.owner for partitions in self.group.progress.values() for each in partitions if each.owner})


def gauge_of(context: Context, group: Group, afresh: bool = False) -> Gauge:
    """A gauge starts again when the backlog changes by anything but appends and work, as in a seek."""
    shard, settings = context.shard, group.settings
    source = queue_of(context, group) if group.work else [shard.state.topics[name].id for name in group.progress]
    basis = group.id, source, settings.where, bool(settings.where) and settings.limited
    gauge = shard.gauges.get(group.name)
    if gauge is None or afresh or gauge.basis != basis:
        gauge = shard.gauges[group.name] = Gauge(context, group, basis)
    return gauge


def watch(context: Context, group: Group, afresh: bool = False) -> bool:
    """Bring a group's gauge and allowances up to date, without waiting for the disk. Returns whether that took work."""
    gauge = gauge_of(context, group, afresh)
    gauge.count_members(context.now)
    unsettled = any(each.since == LATEST for each in group.allowances.values())
    if not (unsettled or (group.allowances and group.settings.limited) or gauge.meter.due(context.now)):
        return False
    with suppress(Slow, OSError):  # whoever needs the records reports a failing disk
        if gauge.backlog.sorting:
            gauge.backlog.sort(context)
    gauge.look(context)
    return True


def _quantile(durations: list[tuple[float, float]], share: float) -> float | None:
    totals = list(accumulate(jobs for _, jobs in durations))
    return durations[bisect_left(totals, share * totals[-1])][0] if durations else None


def _needed(
    workers: int, backlog: int, arrival: float | None, service: float | None, durations: list[tuple[float, float]]
) -> int | None:
    """Workers that have a line before them show what each can do. Others have to be judged by their jobs."""
    jobs = sum(count for _, count in durations)
    if arrival is None:
        return None
    if service and workers and backlog > workers and (arrival > service or not jobs):
        busy = workers * arrival / service
    elif jobs:
        busy = arrival * sum(seconds * count for seconds, count in durations) / jobs
    else:
        return None
    return max(math.ceil(round(busy, 1)), 1)
