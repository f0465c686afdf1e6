"""The limits on what the whole state holds. A handler claims room before it records anything."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from logd.protocol import limits
from logd.protocol.errors import Conflict
from logd.protocol.health import Finding
from logd.protocol.internal import GroupFull, Share
from logd.state.entries.topics import Forgot
from logd.state.model import Group, Member, State, Topic
from logd.state.shard import Shard

_NEAR = 0.9
_COST_OF_AN_ITEM = 64  # bytes, besides its own


@dataclass(frozen=True)
class Total:
    noun: str
    limit: int
    advice: str
    count: Callable[[State], int]

    def claim(self, shard: Shard, more: int = 1) -> None:
        """Counting is dear, so it is done only once the room that was left at the last count has been claimed."""
        if more <= 0:
            return
        spare = shard.spare.get(self.noun, 0)
        if more > spare and more > (spare := self.limit - self.count(shard.state)):
            raise Conflict(
                f"The broker holds at most {self.limit:,} {self.noun}. It has {self.limit - spare:,} and this needs "
                f"{more:,} more, so nothing was changed. {self.advice}"
            )
        shard.spare[self.noun] = spare - more


def size_of_member(member: Member | None) -> int:
    if member is None:
        return 0
    size = sum(map(len, member.topics)) + _COST_OF_AN_ITEM * len(member.topics)
    if seat := member.seat:
        size += len(seat.instance or "")
        size += sum(len(name) + len(data) + _COST_OF_AN_ITEM for name, data in seat.protocols.items())
    return size


def size_of_shares(shares: Iterable[Share]) -> int:
    return sum(len(each.data) + _COST_OF_AN_ITEM * len(each.partitions) for each in shares)


def _size_of_group(group: Group) -> int:
    size = sum(map(size_of_member, group.members.values())) + sum(len(each.error) for each in group.poison.values())
    if group.generation:
        size += size_of_shares(group.generation.shares.values())
        size += sum(len(each.note.text) for some in group.progress.values() for each in some if each.note)
    return size


TOPICS = Total("topics", limits.MAX_TOPICS, "Delete some: logd topic list", lambda state: len(state.topics))
PARTITIONS = Total(
    "partitions",
    limits.MAX_ALL_PARTITIONS,
    "Ask for fewer, or delete a topic: logd topic list",
    lambda state: sum(each.settings.partitions for each in state.topics.values()),
)
IDS = Total(
    "ids of records",
    limits.MAX_ALL_IDS,
    "Have the topics that logd status names remember fewer: logd topic set TOPIC --id-window N",
    lambda state: sum(len(each.ids) for each in state.topics.values()),
)
GROUPS = Total("groups", limits.MAX_GROUPS, "Delete some: logd group list", lambda state: len(state.groups))
OFFSETS = Total(
    "offsets, one for each partition that a group reads",
    limits.MAX_OFFSETS,
    "Delete groups that are not used: logd group list",
    lambda state: sum(len(some) for each in state.groups.values() for some in each.progress.values()),
)
MEMBERS = Total(
    "members of groups",
    limits.MAX_ALL_MEMBERS,
    "Stop some: logd group list",
    lambda state: sum(len(each.members) for each in state.groups.values()),
)
GROUP_DATA = Total(
    "bytes of groups' subscriptions, metadata and error texts",
    limits.MAX_GROUP_DATA,
    "Stop members or delete groups: logd group list",
    lambda state: sum(map(_size_of_group, state.groups.values())),
)
TOKENS = Total("tokens", limits.MAX_TOKENS, "Revoke some: logd token list", lambda state: len(state.tokens))
RATE_LIMITS = Total(
    "rate limits", limits.MAX_RATE_LIMITS, "Delete some: logd limit list", lambda state: len(state.limits)
)


def claim_offsets(shard: Shard, group: Group | None, topics: Iterable[str]) -> None:
    """For a stream group to read those of the topics that exist."""
    known, progress = shard.state.topics, group.progress if group else {}
    wanted = known.keys() & set(topics)
    OFFSETS.claim(shard, sum(known[name].settings.partitions - len(progress.get(name, ())) for name in wanted))


def claim_member(shard: Shard, group: Group | None, id: str | None, member: Member) -> None:
    """For a member to join a group, which may be new, or to take the place of the one with this id."""
    former = group.members.get(id) if group and id else None
    if group and not former:
        most = limits.MAX_WORKERS if group.settings.work else limits.MAX_MEMBERS
        if len(group.members) >= most:
            raise GroupFull(f'Group "{group.name}" has {most:,} members, its limit. Stop some, or use another group.')
    MEMBERS.claim(shard, 0 if former else 1)
    GROUP_DATA.claim(shard, size_of_member(member) - size_of_member(former))


def claim_ids(shard: Shard, topic: Topic, count: int) -> None:
    """A topic whose window is full forgets as many as it learns."""
    IDS.claim(shard, min(count, topic.settings.id_window - len(topic.ids)))


def findings(shard: Shard) -> Iterator[Finding]:
    """Totals that are near their limit. Those that are dear to count are left out."""
    for total in TOPICS, PARTITIONS, IDS, GROUPS, OFFSETS, MEMBERS:
        if (count := total.count(shard.state)) >= total.limit * _NEAR:
            advice, _, command = total.advice.partition(": ")
            where = f", the most in {_most_ids(shard.state)}" if total is IDS else ""
            message = f"The broker has {count:,} {total.noun}{where}, and takes {total.limit:,}. {advice}"
            yield Finding("attention", "near_limit", message, command)


def _most_ids(state: State) -> str:
    largest = heapq.nlargest(3, state.topics.values(), key=lambda topic: len(topic.ids))
    return ", ".join(f"{each.name} ({len(each.ids):,})" for each in largest if each.ids)


def forget_producers(shard: Shard) -> None:
    """When there are too many in all, those that have been silent longest go, whatever their topic."""
    topics = shard.state.topics.values()
    if (excess := sum(len(each.producers) for each in topics) - limits.ALL_REMEMBERED_PRODUCERS) > 0:
        by_age = heapq.merge(*map(_last_heard, topics))
        for name, count in Counter(name for _, name in islice(by_age, excess)).items():
            shard.record(Forgot(name, count, 0))


def _last_heard(topic: Topic) -> Iterator[tuple[int, str]]:
    return ((sent[-1].arrival, topic.name) for sent in topic.producers.values())
