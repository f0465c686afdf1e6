"""Entries about groups, their members and their places."""

from msgspec.structs import replace

from logd.protocol.results import GroupSettings
from logd.state.entries.change import Change, GroupChange
from logd.state.model import (
    Generation,
    Group,
    Member,
    Poison,
    Progress,
    RunningReplay,
    State,
)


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
    blank: bool = False

    def change(self, group: Group) -> None:
        if self.topic not in group.progress:
            group.excuse(self.topic)
        added = (Progress(each, origin=each, blank=self.blank) for each in self.offsets)
        group.progress.setdefault(self.topic, []).extend(added)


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


class Turned(GroupChange):
    """A generation goes on to another phase or, with None, logd's own clients take the group over."""

    generation: Generation | None

    def change(self, group: Group) -> None:
        group.generation = self.generation
        for partitions in () if self.generation else group.progress.values():
            partitions[:] = [replace(each, blank=False, note=None) for each in partitions]


class Reported(Moved):
    """Kafka's clients say where they are."""

    time: int = 0

    def change(self, group: Group) -> None:
        super().change(group)
        if group.replay and any(progress.window for *_, progress in self.moves):
            group.replay.progressed = self.time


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


def _lift_limits(state: State, group: Group) -> None:
    for topic in group.topics if group.settings.limited else ():
        state.topics[topic].limited_groups.remove(group.name)
