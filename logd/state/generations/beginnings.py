"""Where members have begun in partitions for which their group has no offset.

That follows a setting of their own. Those that begin at the end would skip records if they were sent away and began
again, so the broker watches: a member began no earlier than the lowest offset that its client's name has fetched.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from logd.state.entries.groups import Moved
from logd.state.model import Group, Progress
from logd.state.shard import Shard


@dataclass
class Beginning:
    member: str
    client: str
    lowest: int | None = None


def fetched(shard: Shard, client: str, topic: str, number: int, offset: int) -> None:
    for each in shard.beginnings.get((topic, number), {}).values():
        if each.client == client and (each.lowest is None or offset < each.lowest):
            each.lowest = offset


def note(shard: Shard, group: Group) -> None:
    """Store what has been seen, and watch the partitions that members now hold without an offset."""
    moves = [
        (topic, number, new)
        for topic, partitions in group.progress.items()
        for number, old in enumerate(partitions)
        if (new := _noted(shard, group, (topic, number), old)) is not old
    ]
    if moves:
        shard.record(Moved(group.name, moves))


def keep(shard: Shard, group: Group) -> None:
    """Make those places the group's offsets."""
    note(shard, group)
    begun = [(topic, n, each) for topic, some in group.progress.items() for n, each in enumerate(some) if each.begun]
    if begun:
        shard.record(
            Moved(group.name, [(topic, n, replace(each, blank=False, begun=False)) for topic, n, each in begun])
        )


def forget(shard: Shard, topic: str) -> None:
    shard.beginnings = {place: watched for place, watched in shard.beginnings.items() if place[0] != topic}


def _noted(shard: Shard, group: Group, place: tuple[str, int], progress: Progress) -> Progress:
    watched = shard.beginnings.get(place, {})
    if not progress.blank or progress.owner not in group.members:
        if watched.pop(group.name, None) and not watched:
            del shard.beginnings[place]
        return replace(progress, begun=False) if progress.begun else progress
    assert progress.owner
    if (seen := watched.get(group.name)) is None or seen.member != progress.owner:
        watched[group.name] = Beginning(progress.owner, group.members[progress.owner].client)
        shard.beginnings[place] = watched
    elif seen.lowest is not None and (not progress.begun or seen.lowest < progress.offset):
        return replace(progress, offset=seen.lowest, begun=True)
    return progress
