"""Whether a group keeps up, in words."""

from logd import GroupInfo, Pressure
from logd.protocol.results import GroupSettings
from logd.protocol.units import count_of, format_duration

_SHARES = {10: "a tenth", 20: "a fifth", 25: "a quarter", 33: "a third", 50: "half", 67: "two thirds"}
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def pressure_lines(info: GroupInfo) -> list[str]:
    """The verdict, and then the figures behind it."""
    pressure = info.pressure
    backlog = f"backlog: {count_of(pressure.backlog, 'job' if info.settings.work else 'record')}"
    if pressure.oldest_seconds is not None:
        backlog += f"; the oldest has waited {_time(pressure.oldest_seconds)}"
    lines = [verdict(info), backlog]
    if info.settings.limited:
        lines.append(_limits(info.settings, pressure))
    if pressure.p50_seconds is not None and pressure.p99_seconds is not None:
        lines.append(f"a job takes: {_time(pressure.p50_seconds)} (p50), {_time(pressure.p99_seconds)} (p99)")
    if _falling_behind(info) and pressure.arrival_rate and pressure.service_rate:
        percent = round(100 * (pressure.arrival_rate / pressure.service_rate - 1))
        lines.append(f"to keep up: {_SHARES.get(percent, f'{max(percent, 1):,}%')} more capacity")
    return lines


def verdict(info: GroupInfo) -> str:
    pressure, clauses = info.pressure, []
    if pressure.arrival_rate is not None and pressure.service_rate is not None:
        clauses.append(_rates(pressure.arrival_rate, pressure.service_rate))
    if pressure.full_seconds:
        clauses.append(f"full in {_time(pressure.full_seconds)}")
    elif pressure.drain_seconds and not _poisoned(info):
        clauses.append(f"drained in {_time(pressure.drain_seconds)}")
    noun = "worker" if info.settings.work else "member"
    if pressure.backlog and pressure.workers_needed and pressure.workers_needed > pressure.workers:
        clauses.append(f"needs {count_of(pressure.workers_needed, noun)}, has {pressure.workers:,}")
        if not info.settings.work and pressure.workers_needed > len(info.partitions):
            clauses.append(f"its {count_of(len(info.partitions), 'partition')} cannot be shared among that many")
    elif pressure.backlog and not info.members:
        clauses.append(f"no {noun} is running")
    return f"{info.name} {_state(info)}{': ' if clauses else ''}{'; '.join(clauses)}"


def _state(info: GroupInfo) -> str:
    pressure = info.pressure
    if pressure.full_seconds == 0:
        return "is full"
    if places := _poisoned(info):
        return f"is stuck at {', '.join(places[:3])}"
    if info.replay:
        return "is replaying"
    if not pressure.backlog:
        return "is up to date"
    if _falling_behind(info):
        return "is falling behind"
    if pressure.drain_seconds:
        return "is catching up"
    return "is keeping up" if pressure.service_rate else "has a backlog"


def _poisoned(info: GroupInfo) -> list[str]:
    return [f"{each.partition}:{each.poison.offset}" for each in info.partitions if each.poison]


def _falling_behind(info: GroupInfo) -> bool:
    """A backlog that is only what is in hand, or a second's worth, is no sign of it."""
    pressure = info.pressure
    arrival, service = pressure.arrival_rate or 0, pressure.service_rate or 0
    return not info.replay and arrival > service and pressure.backlog > max(pressure.workers, service)


def _limits(settings: GroupSettings, pressure: Pressure) -> str:
    limits = []
    if settings.max_backlog:
        limits.append(f"a backlog of {settings.max_backlog:,}")
    if settings.max_age_ms:
        limits.append(f"a wait of {format_duration(settings.max_age_ms)}")
    excused = pressure.backlog - pressure.counted
    note = f"; not counting {excused:,} that it is catching up on" if excused else ""
    return f"limit: {' or '.join(limits)}, then {settings.when_full}{note}"


def _rates(arrival: float, service: float) -> str:
    highest = max(arrival, service)
    unit, factor = ("s", 1) if highest >= 100 else ("h", 3600) if 0 < highest < 1 / 60 else ("min", 60)
    return f"{arrival * factor:,.0f}/{unit} in, {service * factor:,.0f}/{unit} out"


def _time(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds * 1000:,.{0 if seconds >= 0.01 else 1}f} ms"
