"""The journal's entries: the only things that change the state, both live and in recovery."""

from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from pyroaring import BitMap64

from logd.protocol.results import GroupSettings, RateLimit, TopicSettings
from logd.state.jobs.ids import id_of
from logd.state.model import (
    Allowance,
    Compacted,
    Group,
    Known,
    Member,
    Poison,
    Progress,
    RunningReplay,
    Sent,
    State,
    Topic,
    Try,
    Work,
)

REMEMBERED_APPENDS = 5  # of each producer in each partition
REMEMBERED_PRODUCERS = 50_000  # in each topic, counting one for each partition that it wrote to
_SLACK = 512  # forgetting this many at once keeps it cheap


class Change(Struct, array_like=True, tag=True):
    def apply(self, state: State) -> None:
        raise NotImplementedError


class TopicChange(Change):
    topic: str


class GroupChange(Change):
    group: str

    def apply(self, state: State) -> None:
        group = state.groups[self.group]
        self.change(group)
        group.version += 1
        if group.replay and not group.replaying:
            group.replay = None

    def change(self, group: Group) -> None:
        raise NotImplementedError


class TopicSet(TopicChange):
    id: str
    settings: TopicSettings

    def apply(self, state: State) -> None:
        state.topics.setdefault(self.topic, Topic(self.topic, self.id, self.settings)).settings = self.settings


class TopicDeleted(TopicChange):
    def apply(self, state: State) -> None:
        del state.topics[self.topic]


class Appended(TopicChange):
    """Journaled with the batches that it describes, so that a retry is recognised exactly if they were stored."""

    producer: int
    partition: int
    sent: Sent
    ids: dict[bytes, int]  # each new id's offset
    end: int

    def apply(self, state: State) -> None:
        topic = state.topics[self.topic]
        producers, key = topic.producers, (self.producer, self.partition)
        if recent := producers.pop(key, None):
            producers[key] = recent
            recent.append(self.sent)
            if len(recent) > REMEMBERED_APPENDS:
                del recent[0]
        else:
            producers[key] = [self.sent]
            _forget_oldest(producers, REMEMBERED_PRODUCERS)
        for name in topic.work_groups:
            if work := state.groups[name].work:
                work.unfinished.add_range(id_of(self.partition, self.sent.offset), id_of(self.partition, self.end))
        if self.ids:
            for id, offset in self.ids.items():
                topic.ids.pop(id, None)
                topic.ids[id] = Known(self.partition, offset, self.sent.arrival)
            _forget_oldest(topic.ids, topic.settings.id_window)


class Forgot(TopicChange):
    """The oldest producers and ids have passed their age."""

    producers: int
    ids: int

    def apply(self, state: State) -> None:
        topic = state.topics[self.topic]
        _forget(topic.producers, self.producers)
        _forget(topic.ids, self.ids)


class CompactedTo(TopicChange):
    partition: int
    compacted: Compacted

    def apply(self, state: State) -> None:
        state.topics[self.topic].compacted[self.partition] = self.compacted


class GroupCreated(GroupChange):
    id: str
    settings: GroupSettings

    def apply(self, state: State) -> None:
        state.groups[self.group] = Group(self.group, self.id, self.settings)


class Rearranged(GroupChange):
    """A change that may alter which topics a group's limits hold back."""

    def apply(self, state: State) -> None:
        group = state.groups[self.group]
        _lift_limits(state, group)
        super().apply(state)
        for topic in group.topics if group.settings.limited else ():
            state.topics[topic].limited_groups.append(group.name)


class GroupSet(Rearranged):
    settings: GroupSettings

    def change(self, group: Group) -> None:
        group.settings = self.settings


class GroupDeleted(GroupChange):
    def apply(self, state: State) -> None:
        _lift_limits(state, state.groups.pop(self.group))


class Subscribed(Rearranged):
    """The group starts on a topic, or on the partitions that were added to it."""

    topic: str
    offsets: list[int]

    def change(self, group: Group) -> None:
        if self.topic not in group.progress:
            group.excuse(self.topic)
        group.progress.setdefault(self.topic, []).extend(Progress(each, origin=each) for each in self.offsets)


class Unsubscribed(Rearranged):
    topic: str

    def change(self, group: Group) -> None:
        del group.progress[self.topic]
        group.poison = {place: each for place, each in group.poison.items() if place[0] != self.topic}


class Poisoned(GroupChange):
    topic: str
    partition: int
    poison: Poison

    def change(self, group: Group) -> None:
        group.poison[self.topic, self.partition] = self.poison


class KeptInDatabase(GroupChange):
    """A database takes over the group's offsets, from where they are."""

    on_replay: bool

    def change(self, group: Group) -> None:
        if not group.database:
            for partitions in group.progress.values():
                partitions[:] = [replace(each, origin=each.offset) for each in partitions]
        group.database, group.on_replay = True, self.on_replay


class Joined(GroupChange):
    id: str
    member: Member
    program: bool

    def change(self, group: Group) -> None:
        group.members[self.id] = self.member
        if self.program:
            group.program = self.member.client


class Left(GroupChange):
    id: str

    def change(self, group: Group) -> None:
        del group.members[self.id]
        if group.work:
            group.work.hosted.pop(self.id, None)


class Moved(GroupChange):
    """Partitions change hands or places. A replay begins with the move that opens its windows."""

    moves: list[tuple[str, int, Progress]]
    replay: RunningReplay | None = None
    cancels: bool = False

    def apply(self, state: State) -> None:
        super().apply(state)
        state.epoch = max(state.epoch, *(progress.epoch for *_, progress in self.moves))

    def change(self, group: Group) -> None:
        group.replay = self.replay or group.replay
        group.replay_cancelled = self.cancels or (group.replay_cancelled and not self.replay)
        for topic, partition, progress in self.moves:
            group.excuse(topic, group.progress[topic][partition].offset - progress.offset)
            group.progress[topic][partition] = progress
        for topic in group.progress if self.replay else ():
            group.excuse(topic)


class Committed(Change):
    """During a replay a commit moves the window, and the group's own offset stays where it was."""

    group: str
    topic: str
    partition: int
    offset: int
    time: int

    def apply(self, state: State) -> None:
        group = state.groups[self.group]
        partitions = group.progress[self.topic]
        progress = partitions[self.partition]
        if progress.window and group.replay:
            partitions[self.partition] = replace(progress, window=replace(progress.window, offset=self.offset))
            group.replay.progressed = self.time
        else:
            partitions[self.partition] = replace(progress, offset=self.offset)
        if group.poison and not group.poison_in(self.topic, self.partition):
            group.poison.pop((self.topic, self.partition), None)


class Employed(Rearranged):
    """A work group gets its topic, or with None, loses it."""

    work: Work | None

    def apply(self, state: State) -> None:
        if old := state.groups[self.group].work:
            state.topics[old.topic].work_groups.remove(self.group)
        if self.work:
            state.topics[self.work.topic].work_groups.append(self.group)
        super().apply(state)

    def change(self, group: Group) -> None:
        group.work = self.work
        if self.work:
            group.excuse(self.work.topic)


class WorkChange(GroupChange):
    def change(self, group: Group) -> None:
        assert group.work
        self.change_work(group, group.work)

    def change_work(self, group: Group, work: Work) -> None:
        raise NotImplementedError


class Finished(WorkChange):
    """Jobs are done, or are none of this group's."""

    ids: BitMap64

    def change_work(self, group: Group, work: Work) -> None:
        work.unfinished.difference_update(self.ids)
        if group.replay:
            work.replaying.difference_update(self.ids)
        if work.tries:
            for id in self.ids if len(self.ids) < len(work.tries) else [id for id in work.tries if id in self.ids]:
                work.tries.pop(id, None)


class Buried(Finished):
    """Journaled with the dead letter that it names."""

    letter: int

    def change_work(self, group: Group, work: Work) -> None:
        super().change_work(group, work)
        work.dead.add(self.letter)
        work.buried += len(self.ids)


class Tried(WorkChange):
    tries: dict[int, Try]
    error: str | None = None

    def change_work(self, group: Group, work: Work) -> None:
        work.tries.update(self.tries)
        work.last_error = self.error or work.last_error


class Hosted(WorkChange):
    member: str
    ids: list[int]

    def change_work(self, group: Group, work: Work) -> None:
        work.hosted[self.member] = self.ids


class Reopened(WorkChange):
    """Jobs are to run again, after a seek or as a replay."""

    ids: BitMap64
    replay: RunningReplay | None = None
    cancels: bool = False

    def change_work(self, group: Group, work: Work) -> None:
        work.unfinished |= self.ids
        group.excuse(work.topic, len(self.ids))
        if self.replay:
            group.excuse(work.topic)
            work.replaying |= self.ids
            group.replay, group.replay_cancelled = self.replay, False
        if self.cancels:
            work.replaying.clear()
            group.replay_cancelled = True


class Exhumed(WorkChange):
    """Dead letters are dropped, or become jobs."""

    ids: BitMap64
    retry: bool

    def change_work(self, group: Group, work: Work) -> None:
        work.dead.difference_update(self.ids)
        if self.retry:
            work.unfinished |= self.ids
            group.excuse(work.topic, len(self.ids))


class Excused(Change):
    """A group has come closer to catching up."""

    group: str
    topic: str
    allowance: Allowance

    def apply(self, state: State) -> None:
        allowances = state.groups[self.group].allowances
        if self.allowance.records:
            allowances[self.topic] = self.allowance
        else:
            del allowances[self.topic]


class Limited(Change):
    tenant: str
    limit: RateLimit | None

    def apply(self, state: State) -> None:
        if self.limit:
            state.limits[self.tenant] = self.limit
        else:
            del state.limits[self.tenant]


Entry = (
    TopicSet
    | TopicDeleted
    | Appended
    | Forgot
    | CompactedTo
    | GroupCreated
    | GroupDeleted
    | Subscribed
    | Unsubscribed
    | KeptInDatabase
    | Joined
    | Left
    | Moved
    | Committed
    | Poisoned
    | GroupSet
    | Employed
    | Finished
    | Buried
    | Tried
    | Hosted
    | Reopened
    | Exhumed
    | Excused
    | Limited
)


def _lift_limits(state: State, group: Group) -> None:
    for topic in group.topics if group.settings.limited else ():
        state.topics[topic].limited_groups.remove(group.name)


def _forget_oldest(memory: dict[Any, Any], keep: int) -> None:
    if len(memory) > keep + _SLACK:
        _forget(memory, len(memory) - keep)


def _forget(memory: dict[Any, Any], count: int) -> None:
    for key in list(islice(memory, count)):
        del memory[key]
