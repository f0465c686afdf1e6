"""What is worth saying about a group, and whether it needs a person."""

from collections.abc import Iterator
from dataclasses import dataclass

from logd.protocol.health import Finding, GroupHealth, Kind
from logd.protocol.results import JobsInfo, ReplayInfo
from logd.protocol.units import count_of
from logd.protocol.verdicts import roughly
from logd.state.admission.gauge import Gauge
from logd.state.health.topics import VERIFY, lost
from logd.state.model import Poison
from logd.state.shard import Shard

# In seconds.
_RESTART = 10  # that a group may be without members
_BURST = 60  # that it may fall behind for: rates are measured over as long
_STALL = 300

_LITTLE = 10  # records, and less than one a minute: what a periodic job may leave waiting
_NEAR, _VERY_NEAR = 0.25, 0.1  # of the time for which a record is kept
_QUOTED = 200  # characters


@dataclass(frozen=True)
class Case:
    shard: Shard
    gauge: Gauge
    health: GroupHealth
    poison: dict[tuple[str, int], Poison]
    expiring: str  # the topic that `retention_seconds` is about
    now: int

    def findings(self) -> Iterator[Finding]:
        yield from self._pace()
        yield from self._blocked()
        yield from self._retention()
        if self.health.jobs:
            yield from self._jobs(self.health.jobs)
        if self.health.replay:
            yield self._replay(self.health.replay)

    def _pace(self) -> Iterator[Finding]:
        health, pressure, settings = self.health, self.health.pressure, self.gauge.group.settings
        waited, staffing = pressure.oldest_seconds or 0, self._since(self.gauge.staffed_at)
        still = min(waited, staffing, self._since(self.gauge.meter.moved))
        verdict = health.verdict + (f"; the oldest has waited {roughly(waited)}" if waited >= 2 else "")
        if health.condition == "full":
            effect = "sheds jobs or refuses appends" if settings.when_full == "shed" else "holds back appends"
            yield self._finding(True, "full", f"{verdict}. Its limit {effect}")
        elif health.condition in ("stuck", "replaying", "up to date"):
            return
        elif not health.members:
            growth = (pressure.arrival_rate or 0) - (pressure.service_rate or 0)
            growing = growth >= 1 / 60 and pressure.backlog >= _LITTLE
            urgent = min(waited, staffing) >= _RESTART and (growing or (health.work and waited >= _STALL))
            backlog = count_of(pressure.backlog, "job" if health.work else "record")
            yield self._finding(urgent, "unattended", f"{verdict}. Start one for its {backlog}" + self._program())
        elif still >= (max(_STALL, settings.timeout_ms / 1000) if health.work else _STALL):
            members = count_of(health.members, "member")
            message = f"{health.name} has {members}, but has processed nothing for {roughly(still)}"
            yield self._finding(True, "stalled", f"{message}; its backlog is {pressure.backlog:,}")
        elif health.condition == "falling behind":
            yield self._finding(min(waited, staffing) >= _BURST, "behind", health.verdict)

    def _program(self) -> str:
        program = self.gauge.group.program
        return f" (it was last read by {program})" if program else ""

    def _blocked(self) -> Iterator[Finding]:
        if self.poison:
            (topic, number), poison = next(iter(self.poison.items()))
            others = f", and in {count_of(len(self.poison) - 1, 'other partition')}" if len(self.poison) > 1 else ""
            what = "record" if poison.count == 1 else f"batch of {poison.count:,} records"
            message = (
                f"{self.health.name} is stuck at {number}:{poison.offset} of {topic}{others}: the {what} has failed "
                f"{count_of(poison.times, 'time')}, with {_quoted(poison.error)}"
            )
            yield self._finding(True, "blocked", message, topic=topic)

    def _retention(self) -> Iterator[Finding]:
        health, name, left = self.health, self.health.name, self.health.retention_seconds
        if health.gone:
            message = f"Retention has overtaken {name}: it deleted {count_of(health.gone, 'unprocessed record')}"
            yield self._finding(True, "overtaken", message, f"logd group seek {name} --to available")
        elif left is not None and not 0 < (health.pressure.drain_seconds or 0) < left:
            kept = left + self._since(self.gauge.oldest[self.expiring])
            if left <= _NEAR * kept:
                message = (
                    f"Retention of {self.expiring} will overtake {name} {f'in {roughly(left)}' if left else 'now'}. "
                    "Let the group catch up, or keep records for longer"
                )
                settings = self.shard.state.topics[self.expiring].settings
                by_age = settings.retention_ms is not None and kept >= settings.retention_ms / 1000 - 1
                change = "--retention DURATION" if by_age else "--retention-size SIZE"
                command = f"logd topic set {self.expiring} {change}"
                yield self._finding(left <= _VERY_NEAR * kept, "retention_near", message, command, self.expiring)

    def _jobs(self, jobs: JobsInfo) -> Iterator[Finding]:
        name, group = self.health.name, self.gauge.group
        error = f". The last error was {_quoted(jobs.last_error)}" if jobs.last_error else ""
        if jobs.stuck_key is not None:
            key = _quoted(jobs.stuck_key.decode(errors="backslashreplace"))
            yield self._finding(True, "stuck_key", f"{name} has so many jobs behind the key {key} that others wait too")
        if jobs.dead:
            message = f"{name} has {count_of(jobs.dead, 'dead letter')}{error}"
            yield self._finding(True, "dead_letters", message, f"logd dead list --group {name}")
        if jobs.retrying:
            yield self._finding(False, "retrying", f"{name} will retry {count_of(jobs.retrying, 'failed job')}{error}")
        if group.work and (places := self.shard.monitor.damage(group.work.id)):
            yield self._finding(True, "damage", f"{name} has damaged files: {lost(places, 'dead letter')}", VERIFY)
        if failure := self.shard.monitor.group(group).failure:
            message = f"The space that {name} no longer needs is not freed: {failure} cannot be read. Check the disk"
            yield self._finding(True, "sweeper", message, VERIFY)

    def _replay(self, replay: ReplayInfo) -> Finding:
        health, running = self.health, self.gauge.group.replay
        assert running
        done = replay.total - replay.left
        progress = f"{100 * done // max(replay.total, 1)}% done, {replay.left:,} of {replay.total:,} left"
        absent = "" if health.members else f"; no {'worker' if health.work else 'member'} is running"
        # A job's end is journaled without its time, so only the meter knows of a work group's progress.
        idle = self._since(max(running.progressed, self.gauge.meter.moved if health.work else 0))
        if idle >= _STALL:
            message = f"The replay of {health.name} has not moved for {roughly(idle)}: {progress}{absent}"
            return self._finding(True, "replay_stalled", message)
        if done and health.members and (spent := self._since(running.started)) >= 1:
            progress += f"; finished in {roughly(spent * replay.left / done)}"
        return self._finding(False, "replay", f"{health.name} is replaying: {progress}{absent}")

    def _since(self, time: int) -> float:
        return (self.now - time) / 1000

    def _finding(self, urgent: bool, kind: Kind, message: str, command: str = "", topic: str | None = None) -> Finding:
        name = self.health.name
        return Finding(
            "attention" if urgent else "notice", kind, message, command or f"logd group show {name}", name, topic
        )


def _quoted(text: str) -> str:
    """The last line is where a traceback or a command's output has its cause."""
    line = text.strip().rpartition("\n")[2]
    return f'"{line if len(line) <= _QUOTED else line[: _QUOTED - 1] + "…"}"'
