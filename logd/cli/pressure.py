"""A group's verdict and the figures behind it, for `logd group show`."""

from logd import GroupInfo, Pressure
from logd.protocol.results import GroupSettings
from logd.protocol.units import count_of, format_duration
from logd.protocol.verdicts import Standing, roughly

_SHARES = {10: "a tenth", 20: "a fifth", 25: "a quarter", 33: "a third", 50: "half", 67: "two thirds"}


def pressure_lines(info: GroupInfo) -> list[str]:
    """The verdict, and then the figures behind it."""
    pressure = info.pressure
    backlog = f"backlog: {count_of(pressure.backlog, 'job' if info.settings.work else 'record')}"
    if pressure.oldest_seconds is not None:
        backlog += f"; the oldest has waited {roughly(pressure.oldest_seconds)}"
    lines = [verdict(info), backlog]
    if info.settings.limited:
        lines.append(_limits(info.settings, pressure))
    if pressure.p50_seconds is not None and pressure.p99_seconds is not None:
        lines.append(f"a job takes: {roughly(pressure.p50_seconds)} (p50), {roughly(pressure.p99_seconds)} (p99)")
    if _standing(info).falling_behind and pressure.arrival_rate and pressure.service_rate:
        percent = round(100 * (pressure.arrival_rate / pressure.service_rate - 1))
        lines.append(f"to keep up: {_SHARES.get(percent, f'{max(percent, 1):,}%')} more capacity")
    return lines


def verdict(info: GroupInfo) -> str:
    return _standing(info).verdict


def _standing(info: GroupInfo) -> Standing:
    blocked = [(each.partition, each.poison.offset) for each in info.partitions if each.poison]
    counts = len(info.members), len(info.partitions)
    return Standing(info.name, info.settings.work, info.pressure, *counts, info.replay is not None, blocked)


def _limits(settings: GroupSettings, pressure: Pressure) -> str:
    limits = []
    if settings.max_backlog:
        limits.append(f"a backlog of {settings.max_backlog:,}")
    if settings.max_age_ms:
        limits.append(f"a wait of {format_duration(settings.max_age_ms)}")
    excused = pressure.backlog - pressure.counted
    note = f"; not counting {excused:,} that it is catching up on" if excused else ""
    return f"limit: {' or '.join(limits)}, then {settings.when_full}{note}"
