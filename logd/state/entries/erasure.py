"""Entries about erasure. They name places, and never a key."""

from pyroaring import BitMap64

from logd.state.entries.change import GroupChange, TopicChange
from logd.state.jobs.ids import id_of
from logd.state.model import Group, State


class Erasing(TopicChange):
    """An erasure begins to change things or, with None, has ended."""

    since: int | None

    def apply(self, state: State) -> None:
        state.topics[self.topic].erasing = self.since


class Disowned(TopicChange):
    """The ids of the records at these places are forgotten."""

    places: BitMap64

    def apply(self, state: State) -> None:
        ids, places = state.topics[self.topic].ids, self.places
        for id in [id for id, known in ids.items() if id_of(known.partition, known.offset) in places]:
            del ids[id]


class Silenced(GroupChange):
    """A group loses its poison errors in some partitions of a topic, and its last error."""

    topic: str
    partitions: list[int]

    def change(self, group: Group) -> None:
        for partition in self.partitions:
            del group.poison[self.topic, partition]
        if group.work:
            group.work.last_error = None
