"""The broker's health in Prometheus's text format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from logd.protocol.health import Health, Kind, Level

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# Each metric's name, meaning and value. A value of None has no sample.
Table = dict[str, tuple[str, Callable[[Any], float | None]]]

_GROUP: Table = {
    "needs_attention": ("1 if a finding about the group needs a person", lambda g: g.attention),
    "members": ("Members that are running", lambda g: g.members),
    "backlog_records": ("Records or due jobs that it has yet to process", lambda g: g.pressure.backlog),
    "lag_seconds": (
        "How long the oldest of those has waited",
        lambda g: g.pressure.oldest_seconds if g.pressure.backlog else 0,
    ),
    "arrivals_per_second": ("Records that join its backlog", lambda g: g.pressure.arrival_rate),
    "processed_per_second": ("Records that it processes", lambda g: g.pressure.service_rate),
    "full_in_seconds": ("Time until it reaches a limit; 0 if it has", lambda g: g.pressure.full_seconds),
    "workers": ("Jobs that can run at once, or members that have a partition", lambda g: g.pressure.workers),
    "workers_needed": ("Workers that would keep up with what arrives", lambda g: g.pressure.workers_needed),
    "blocked_partitions": ("Partitions held up by a record that it failed on", lambda g: g.blocked),
    "gone_records": ("Records that retention took before it had processed them", lambda g: g.gone),
    "overtaken_in_seconds": ("Time until retention takes its oldest unprocessed record", lambda g: g.retention_seconds),
    "replay_left_records": ("Offsets that its replay has still to pass", lambda g: g.replay.left if g.replay else 0),
    "waiting_jobs": ("Jobs that wait for a worker or for their key", lambda g: g.jobs and g.jobs.waiting),
    "running_jobs": ("Jobs that are running", lambda g: g.jobs and g.jobs.running),
    "retrying_jobs": ("Jobs that failed and wait for another attempt", lambda g: g.jobs and g.jobs.retrying),
    "delayed_jobs": ("Jobs that are not yet due", lambda g: g.jobs and g.jobs.delayed),
    "dead_letters": ("Jobs that it gave up on", lambda g: g.jobs and g.jobs.dead),
    "job_p50_seconds": ("The median duration of its recent jobs", lambda g: g.pressure.p50_seconds),
    "job_p99_seconds": ("The 99th percentile of that duration", lambda g: g.pressure.p99_seconds),
}
_TOPIC: Table = {
    "partitions": ("Its partitions", lambda t: t.partitions),
    "records": ("Records that are kept", lambda t: t.records),
    "size_bytes": ("The size of those records", lambda t: t.size),
    "appended_records_total": ("Records ever appended", lambda t: t.appended),
}
_DISK: Table = {
    "used_bytes": ("The size of all records and dead letters", lambda d: d.used),
    "room_bytes": ("What appends may still take", lambda d: d.room),
    "full_in_seconds": ("Time until appends are refused; 0 if they are", lambda d: d.full_seconds),
}


def render(health: Health) -> bytes:
    return generate_latest(_Figures(health))


class _Figures(Collector):
    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        health = self._health
        yield GaugeMetricFamily("logd_healthy", "0 if something needs a person", health.healthy)
        counts = Counter((each.kind, each.level) for each in health.findings)
        findings = GaugeMetricFamily("logd_findings", "What logd status reports", labels=["kind", "level"])
        for kind in get_args(Kind):
            for level in get_args(Level):
                findings.add_metric([kind, level], counts[kind, level])
        yield findings
        yield from _families("group", _GROUP, health.groups, ["group"])
        yield from _families("topic", _TOPIC, health.topics, ["topic"])
        yield from _families("disk", _DISK, [health.disk] if health.disk else [], [])


def _families(prefix: str, table: Table, subjects: Iterable[Any], labels: list[str]) -> Iterator[Metric]:
    for name, (meaning, value_of) in table.items():
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"logd_{prefix}_{name}", meaning, labels=labels)
        for each in subjects:
            if (value := value_of(each)) is not None:
                family.add_metric([each.name] if labels else [], value)
        yield family
