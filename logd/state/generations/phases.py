"""How a generation goes from one phase to the next."""

from collections import Counter

from msgspec.structs import replace

from logd.protocol.internal import Seat
from logd.state.assignment import rebalance
from logd.state.entries.groups import GroupDeleted, Left, Turned
from logd.state.generations import beginnings
from logd.state.model import Generation, Group
from logd.state.shard import Shard, logger

RETURN_MS = 60_000  # at most, for members that were sent away
IDLE_MS = 600_000


def current(group: Group) -> Generation:
    return group.generation or Generation()


def seats(group: Group) -> dict[str, Seat]:
    return {id: member.seat for id, member in group.members.items() if member.seat}


def is_stale(group: Group, id: str) -> bool:
    """Such a member is first given no partitions, which makes it forget its positions."""
    member = group.members.get(id)
    return bool(member and member.seat and member.seat.stale)


def dismissed_lately(group: Group, now: int) -> bool:
    dismissed = current(group).dismissed
    return dismissed is not None and now < dismissed + RETURN_MS


def turn(shard: Shard, group: Group, **changes: object) -> None:
    shard.record(Turned(group.name, replace(current(group), **changes)))


def regroup(shard: Shard, group: Group, now: int) -> None:
    """The members have changed: have them all enter again, and go on if they have."""
    generation = current(group)
    if not group.members:
        empty = Generation(generation.number + 1, "empty", now, generation.kind, dismissed=generation.dismissed)
        shard.record(Turned(group.name, empty))
    elif len(_entered(group)) == len(group.members):
        _begin_assigning(shard, group, now)
    elif generation.phase != "entering":
        turn(shard, group, phase="entering", deadline=_deadline(group, now))


def enforce_deadline(shard: Shard, group: Group, now: int) -> None:
    """Go on without those that are late. A static member that has not entered stays for as long as its session."""
    generation = current(group)
    if generation.phase not in ("entering", "assigning") or now < generation.deadline:
        return
    assigning, entered = generation.phase == "assigning", _entered(group)
    for id, seat in seats(group).items():
        if id == generation.leader if assigning else id not in entered and seat.instance is None:
            client = group.members[id].client
            logger.info('%s, member %s, left group "%s": it held up a rebalance.', client, id, group.name)
            shard.record(Left(group.name, id))
            turn(shard, group, dismissed=now)
    if entered:
        _begin_assigning(shard, group, now)
    else:
        regroup(shard, group, now)
    rebalance(shard, group)


def send_away(shard: Shard, group: Group, now: int) -> None:
    """A client takes its position from the broker only when it joins, so after a move every member must join anew."""
    if group.generation:
        turn(shard, group, dismissed=now)
    if group.generation and group.members:
        beginnings.keep(shard, group)
        sessions = [seat.session_ms for seat in seats(group).values()]
        for id in list(group.members):
            shard.record(Left(group.name, id))
        regroup(shard, group, now + min(max(sessions), RETURN_MS))
        rebalance(shard, group)


def occupied(group: Group, now: int) -> bool:
    """Whether a group has Kafka's clients as members, or has just sent them away."""
    return group.generation is not None and (bool(group.members) or now < group.generation.deadline <= now + RETURN_MS)


def forget_idle(shard: Shard, group: Group, now: int) -> None:
    """Tools make up a group for each run. One that has nothing to remember does not stay."""
    bare = not group.members and not group.progress and not group.settings.limited
    if group.generation and bare and now > group.generation.deadline + IDLE_MS:
        shard.record(GroupDeleted(group.name))
        shard.gauges.pop(group.name, None)


def vote(group: Group) -> str:
    """The protocol that most members prefer, among those that all of them have."""
    offers = [seat.protocols for seat in seats(group).values()]
    shared = set(offers[0]).intersection(*offers)
    return Counter(next(name for name in offer if name in shared) for offer in offers).most_common(1)[0][0]


def _entered(group: Group) -> list[str]:
    number = current(group).number
    return [id for id, seat in seats(group).items() if seat.generation > number]


def _begin_assigning(shard: Shard, group: Group, now: int) -> None:
    old, entered = current(group), _entered(group)
    leader = old.leader if old.leader in entered else entered[0]
    new = Generation(
        old.number + 1, "assigning", _deadline(group, now), old.kind, vote(group), leader, dismissed=old.dismissed
    )
    shard.record(Turned(group.name, new))


def _deadline(group: Group, now: int) -> int:
    return now + max(seat.rebalance_ms for seat in seats(group).values())
