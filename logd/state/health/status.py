"""Answering Status, a slice at a time."""

from collections.abc import Callable
from typing import Any

from logd.protocol.health import Finding, GroupHealth, Health, History, Status, TopicHealth
from logd.state import capacity
from logd.state.health import disk, groups, topics
from logd.state.health.history import history
from logd.state.health.monitor import SLICE, STEP_MS
from logd.state.model import Group, Topic
from logd.state.shard import Context, Shard, Slow
from segments.record import to_datetime

_CHEAP = 5000  # an effort that is spent afresh on every request
_EFFORT_PER_MS = 10  # about 1% of the broker's time


class _Tour:
    """What one request has gathered, by id. It lasts through the runs of the handler."""

    def __init__(self, shard: Shard) -> None:
        self.groups: dict[str, tuple[GroupHealth, list[Finding]]] = {}
        self.topics: dict[str, TopicHealth] = {}
        self.ahead: list[Topic | Group] = []  # the next last
        self.spent = 0
        effort = sum(groups.effort(shard, each) for each in shard.state.groups.values())
        effort += sum(map(topics.effort, shard.state.topics.values()))
        # Figures that are dear are reused for a while, so that asking often costs no more than asking seldom.
        self.age = 0 if effort <= _CHEAP else min(effort // _EFFORT_PER_MS, STEP_MS)

    def go_on(self, context: Context) -> None:
        shard, now = context.shard, context.now
        while self.ahead:
            each = self.ahead[-1]
            if isinstance(each, Topic) and shard.state.topics.get(each.name) is each:
                if not (figures := topics.recent(shard, each, now, self.age)):
                    self._spend(topics.effort(each))
                self.topics[each.id] = (figures or topics.examine(shard, each, now))[1]
            elif isinstance(each, Group) and shard.state.groups.get(each.name) is each:
                if not (report := groups.recent(shard, each, now, self.age)):
                    self._spend(groups.effort(shard, each))
                self.groups[each.id] = report or groups.examine(context, each)
            self.ahead.pop()

    def _spend(self, effort: int) -> None:
        if self.spent >= SLICE:
            self.spent = 0
            raise Slow("a turn for the others", lambda: None)
        self.spent += effort


def status(context: Context, request: Status) -> Health:
    shard, now = context.shard, context.now
    tour: _Tour = context.readings.get(_Tour) or context.readings.setdefault(_Tour, _Tour(shard))
    tour.go_on(context)
    of_topics = [each for each in shard.state.topics.values() if context.sees_topic(each)]
    of_groups = [each for each in shard.state.groups.values() if context.sees(each)]
    tour.ahead += [each for each in reversed(of_groups) if each.id not in tour.groups]
    tour.ahead += [each for each in reversed(of_topics) if each.id not in tour.topics]
    tour.go_on(context)

    reports = sorted((tour.groups[each.id] for each in of_groups), key=lambda report: report[0].name)
    sizes = sorted((tour.topics[each.id] for each in of_topics), key=lambda topic: topic.name)
    space = disk.examine(shard, sizes, now) if context.token is None or context.token.unrestricted else None
    findings = list(disk.findings(shard, space, sizes)) if space else [disk.full()] if shard.room <= 0 else []
    if space:
        findings += capacity.findings(shard)
    visible = {each.name for each in of_groups}
    findings += [finding for each in sizes for finding in topics.findings(shard, each, visible)]
    findings += [finding for _, found in reports for finding in found]
    findings.sort(key=lambda finding: finding.level != "attention")
    return Health(to_datetime(now), findings, [health for health, _ in reports], sizes, space)


HANDLERS: dict[type, Callable[[Context, Any], object]] = {Status: status, History: history}
