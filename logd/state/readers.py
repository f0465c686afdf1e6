"""Which groups are on each topic, so that work on one topic does not grow with the groups of the others."""

from logd.state.entries.change import GroupChange
from logd.state.entries.groups import GroupDeleted, Joined, Left, Subscribed, Unsubscribed
from logd.state.model import Group, State, Topic


class Readers:
    """Made from the state, and kept in step with it by being shown each entry before that is applied."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._streams: dict[str, dict[str, None]] = {}
        self._staffed = {group.name: None for group in state.groups.values() if group.members}
        for group in state.groups.values():
            for topic in group.progress:
                self._streams.setdefault(topic, {})[group.name] = None

    def of(self, topic: Topic) -> list[Group]:
        return [self._state.groups[name] for name in (*self._streams.get(topic.name, ()), *topic.work_groups)]

    def awaiting(self, topic: str) -> list[Group]:
        """The groups with a member that will read a topic once it exists."""
        groups = map(self._state.groups.__getitem__, self._staffed)
        return [group for group in groups if any(topic in each.topics for each in group.members.values())]

    def follow(self, entry: GroupChange) -> None:
        if isinstance(entry, Joined):
            self._staffed[entry.group] = None
        elif isinstance(entry, Left) and len(self._state.groups[entry.group].members) == 1:
            del self._staffed[entry.group]
        elif isinstance(entry, Subscribed):
            self._streams.setdefault(entry.topic, {})[entry.group] = None
        elif isinstance(entry, Unsubscribed | GroupDeleted):
            for topic in [entry.topic] if isinstance(entry, Unsubscribed) else self._state.groups[entry.group].progress:
                del self._streams[topic][entry.group]
                if not self._streams[topic]:
                    del self._streams[topic]
