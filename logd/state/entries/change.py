"""What every entry is."""

from msgspec import Struct

from logd.state.model import (
    Group,
    State,
)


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
