"""The whole log: its topics and groups, and the requests that are in doubt."""

from collections import defaultdict

from tests.faults.simulation.model.appends import Appends
from tests.faults.simulation.model.erasures import Erasures
from tests.faults.simulation.model.jobs import Crew
from tests.faults.simulation.model.presence import Presence
from tests.faults.simulation.model.promises import Promise, require
from tests.faults.simulation.model.streams import Stream


class Model:
    def __init__(self, counts):
        self.counts = counts
        self.topics = {}
        self.groups = {}  # their settings
        self.presence = Presence()
        self.erasures = Erasures(counts)
        self.appends = Appends(counts, self.erasures)
        self.processed = defaultdict(dict)  # by client: when its program last finished each record
        self.doubts = []

    def topic(self, name, id=None):
        require(name in self.topics, Promise.DURABLE, "The topic {} is there, though deleted or never created.", name)
        topic = self.topics[name]
        topic.id = topic.id or id
        require(id in (None, topic.id), Promise.DURABLE, "The topic {} has become another.", name)
        return topic

    def stream(self, group, name):
        topic = self.topic(name)
        if group not in topic.streams:
            topic.streams[group] = Stream(group, topic, self.counts)
        return topic.streams[group]

    def streams(self, group):
        return [topic.streams[group] for topic in self.topics.values() if group in topic.streams]

    def crews(self, group):
        return [topic.crews[group] for topic in self.topics.values() if group in topic.crews]

    def employ(self, group, name, now):
        topic = self.topic(name)
        if group not in topic.crews:
            topic.crews[group] = Crew(group, topic, self.groups[group].attempts, self.presence, self.counts)
            topic.crews[group].reopen([place for place, _ in topic.all()], now + 1, now)
        return topic.crews[group]

    def forget(self, group):
        self.groups.pop(group, None)
        for topic in self.topics.values():
            topic.streams.pop(group, None)
            topic.crews.pop(group, None)

    def observe_topic(self, info, now):
        topic = self.topic(info.name)
        require(topic.settings == info.settings, Promise.DURABLE, "{} has {}.", info.name, info.settings)
        for each in info.partitions:
            detail, end = "Partition {} of {} ends at {}, not {}.", topic.end(each.partition)
            require(each.end == end, Promise.DURABLE, detail, each.partition, info.name, each.end, end)
            topic.starts_at(each.partition, each.start, now)

    def observe_group(self, info, now):
        require(self.groups.get(info.name) == info.settings, Promise.DURABLE, "{} has {}.", info.name, info.settings)
        for crew in self.crews(info.name) if info.jobs else ():
            detail = "Group {} heeded a failure from a worker that had lost the job."
            require(crew.heeded.get(info.jobs.last_error, True), Promise.LEASED, detail, info.name)
        for each in () if info.settings.work else info.partitions:
            self.stream(info.name, each.topic).observe(each.partition, each.offset, now)

    def unfinished(self, group):
        return [what for each in self.streams(group) + self.crews(group) for what in each.unfinished()]
