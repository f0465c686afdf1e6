"""Whether a group keeps up, in words."""

from typing import NamedTuple

from logd.protocol.health import Condition
from logd.protocol.results import Pressure
from logd.protocol.units import count_of

_UNITS = (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1))


class Standing(NamedTuple):
    """What a verdict goes by."""

    name: str
    work: bool
    pressure: Pressure
    members: int
    partitions: int
    replaying: bool
    blocked: list[tuple[int, int]]  # the partitions and offsets of records that it has failed on

    @property
    def falling_behind(self) -> bool:
        """A backlog that is only what is in hand, or a second's worth, is no sign of it."""
        pressure = self.pressure
        arrival, service = pressure.arrival_rate or 0, pressure.service_rate or 0
        return not self.replaying and arrival > service and pressure.backlog > max(pressure.workers, service)

    @property
    def condition(self) -> Condition:
        pressure = self.pressure
        if pressure.full_seconds == 0:
            return "full"
        if self.blocked:
            return "stuck"
        if self.replaying:
            return "replaying"
        if not pressure.backlog:
            return "up to date"
        if self.falling_behind:
            return "falling behind"
        if pressure.drain_seconds:
            return "catching up"
        return "keeping up" if pressure.service_rate and self.members else "waiting"

    @property
    def verdict(self) -> str:
        state = "has a backlog" if self.condition == "waiting" else f"is {self.condition}"
        if self.condition == "stuck":
            state += f" at {', '.join(f'{partition}:{offset}' for partition, offset in self.blocked[:3])}"
        clauses = "; ".join(self._clauses())
        return f"{self.name} {state}{': ' if clauses else ''}{clauses}"

    def _clauses(self) -> list[str]:
        pressure, clauses = self.pressure, []
        if pressure.arrival_rate is not None and pressure.service_rate is not None:
            unit = rate_unit(max(pressure.arrival_rate, pressure.service_rate))
            clauses.append(f"{per(unit, pressure.arrival_rate)} in, {per(unit, pressure.service_rate)} out")
        if pressure.full_seconds:
            clauses.append(f"full in {roughly(pressure.full_seconds)}")
        elif pressure.drain_seconds and not self.blocked:
            clauses.append(f"drained in {roughly(pressure.drain_seconds)}")
        noun = "worker" if self.work else "member"
        if pressure.backlog and pressure.workers_needed and pressure.workers_needed > pressure.workers:
            clauses.append(f"needs {count_of(pressure.workers_needed, noun)}, has {pressure.workers:,}")
            if not self.work and pressure.workers_needed > self.partitions:
                clauses.append(f"its {count_of(self.partitions, 'partition')} cannot be shared among that many")
        elif pressure.backlog and not self.members:
            clauses.append(f"no {noun} is running")
        return clauses


def rate_unit(rate: float) -> tuple[str, int]:
    """The unit that suits so many a second, and its length in seconds."""
    return ("s", 1) if rate >= 100 else ("h", 3600) if 0 < rate < 1 / 60 else ("min", 60)


def per(unit: tuple[str, int], rate: float) -> str:
    return f"{rate * unit[1]:,.0f}/{unit[0]}"


def roughly(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds * 1000:,.{0 if seconds >= 0.01 else 1}f} ms"
