"""Which settings a group may have."""

from msgspec.structs import replace

from logd.protocol import operations as op
from logd.protocol.errors import Conflict, Invalid
from logd.protocol.filters import matcher
from logd.protocol.results import GroupSettings
from logd.protocol.units import format_duration

_YEAR = 365 * 86_400_000
# Each number's name in a message, how it is written, and its lowest and highest.
_BOUNDS = {
    "attempts": ("number of attempts", "{:,}".format, 1, 1_000_000),
    "backoff_ms": ("backoff", format_duration, 0, _YEAR),
    "timeout_ms": ("timeout", format_duration, 1, _YEAR),
    "max_backlog": ("largest backlog", "{:,}".format, 1, 10**15),
    "max_age_ms": ("greatest age", format_duration, 1, 100 * _YEAR),
}
_OF_JOBS = ("attempts", "backoff_ms", "timeout_ms")


def changed(old: GroupSettings, request: op.GroupChange) -> GroupSettings:
    new = replace(old, **request.changes())
    for name, (words, show, lowest, highest) in _BOUNDS.items():
        if (value := getattr(new, name)) is not None and not lowest <= value <= highest:
            raise Invalid(f"A group's {words} must be from {show(lowest)} to {show(highest)}.")
    matcher(new.where)
    if not new.work and (given := [name for name in _OF_JOBS if getattr(new, name) != getattr(old, name)]):
        raise Invalid(f"Only a work group has a {_BOUNDS[given[0]][0]}. Create the group with --work.")
    if not new.work and new.when_full == "shed":
        raise Invalid("Only a work group can shed, since only jobs have priorities. Choose reject or wait.")
    return new


def refuse_other_kind(name: str, old: GroupSettings, request: op.GroupChange) -> None:
    if request.changes().get("work", old.work) != old.work:
        kind = "work" if old.work else "stream"
        raise Conflict(f'Group "{name}" is a {kind} group, and cannot change its kind. Use another name, or delete it.')
