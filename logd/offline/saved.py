"""A broker's state, without a broker."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from logd.protocol.backups import Mark
from logd.protocol.results import TopicSettings
from logd.state import lineage, shard
from logd.state.entries.topics import TopicSet
from logd.state.jobs.ids import add_offsets
from logd.state.model import State, Topic
from segments.copies.image import Image, Place


class Saved:
    def __init__(self) -> None:
        self.state = State()
        self._gleaned: dict[str, TopicSet] = {}  # the latest by each name

    def restore(self, state: bytes) -> None:
        self.state = msgspec.msgpack.decode(state, type=State, dec_hook=shard.unpack_ids)

    def redo(self, note: bytes) -> None:
        shard.decode_entry(note).apply(self.state)

    def glean(self, note: bytes) -> None:
        """Only a topic's name and partitions: any other setting may be out of date, and could delete records."""
        if isinstance(entry := shard.decode_entry(note), TopicSet):
            self._gleaned[entry.topic] = entry

    def shelter(self, image: Image) -> list[str]:
        """Make a topic for each id that has records and no name. Returns their names."""
        known, gleaned = lineage.names(self.state), {each.id: each for each in self._gleaned.values()}
        for id in sorted({id for (id, _), each in image.partitions.items() if each.end} - known.keys()):
            name, settings = f"recovered-{id}", TopicSettings(partitions=1)
            if id in gleaned:
                name, settings = gleaned[id].topic, TopicSettings(partitions=gleaned[id].settings.partitions)
            self.state.topics[name] = Topic(name, id, settings)
        return [name for name, topic in self.state.topics.items() if topic.id not in known]

    def capture(self) -> bytes:
        return shard.encode(self.state)

    def adopt(self, place: Place, first: int, end: int) -> None:
        """They are jobs for the topic's work groups. One whose record is lost will become a dead letter."""
        names = [each.name for each in self.state.topics.values() if each.id == place[0]]
        for group in self.state.groups.values():
            if (work := group.work) and work.topic in names:
                add_offsets(work.unfinished, place[1], first, end)

    def reconcile(self, image: Image, now: int) -> None:
        """After changes were lost: keep every offset that is known to have been given out, and fork the log there."""
        self._tidy(image)
        known = lineage.names(self.state)
        for place, end in list(self._given_out()):
            if end > (partition := image.partition(*place)).end:
                self.adopt(place, partition.end, end)
                image.lose(partition, end)
        ends = {id: {number: end for (topic, number), end in image.ends().items() if topic == id} for id in known}
        lineage.fork(self.state, Mark(self.state.id, now, ends))

    def _tidy(self, image: Image) -> None:
        """Make whole again what later changes assumed of the lost ones."""
        state = self.state
        for topic in state.topics.values():
            seen = [number + 1 for id, number in image.partitions if id == topic.id]
            seen += [len(group.progress.get(topic.name, ())) for group in state.groups.values()]
            topic.settings = replace(topic.settings, partitions=max([topic.settings.partitions, *seen]))
            topic.work_groups, topic.limited_groups = [], []
        for group in state.groups.values():
            group.progress = {name: each for name, each in group.progress.items() if name in state.topics}
            group.poison = {place: each for place, each in group.poison.items() if place[0] in group.progress}
            if group.work and group.work.topic not in state.topics:
                group.work = None
            if group.work:
                state.topics[group.work.topic].work_groups.append(group.name)
            for name in group.topics if group.settings.limited else ():
                state.topics[name].limited_groups.append(group.name)

    def _given_out(self) -> Iterator[tuple[Place, int]]:
        for group in self.state.groups.values():
            for name, partitions in group.progress.items():
                for number, progress in enumerate(partitions):
                    yield (self.state.topics[name].id, number), progress.offset
