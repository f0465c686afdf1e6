"""The whole log: what each reply must say, and what it changes."""

from collections import defaultdict
from functools import singledispatchmethod

from logd.protocol import operations as op
from logd.protocol.erasure import AwaitErasure, Erase
from logd.protocol.errors import NotMember, RecordsGone
from logd.protocol.results import GroupSettings
from segments.batch import unpack
from segments.span import EARLIEST, LATEST, Span
from tests.faults.simulation.model.appends import Appends
from tests.faults.simulation.model.erasures import Erasures
from tests.faults.simulation.model.jobs import Crew
from tests.faults.simulation.model.presence import Presence
from tests.faults.simulation.model.promises import Promise, require
from tests.faults.simulation.model.records import Topic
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

    def asked(self, exchange):
        """A request that waits can take effect long before its reply."""
        request = exchange.request
        if isinstance(request, op.Take) and request.holding is not None:
            for crew in self.crews(request.group):
                crew.counted(exchange.client, request.holding)

    def answered(self, exchange):
        request, error = exchange.request, exchange.error
        if isinstance(request, op.Take | op.Enlist):
            self.presence.heard(exchange.client, exchange.began)
        if isinstance(error, NotMember) or isinstance(request, op.Leave):
            self.presence.lose(exchange.client, exchange.now)
        if isinstance(request, AwaitErasure):
            self.erasures.end(exchange)
        elif isinstance(error, RecordsGone):
            require(error.cause == "retention", Promise.DURABLE, "{}", error)
            self.topic(error.topic).starts_at(error.partition, error.end, exchange.now)
        elif not error:
            self._apply(request, exchange)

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
        for each in () if info.settings.work else info.partitions:
            self.stream(info.name, each.topic).observe(each.partition, each.offset, now)

    def unfinished(self):
        groups = [each for topic in self.topics.values() for each in (*topic.streams.values(), *topic.crews.values())]
        return [what for each in groups for what in each.unfinished()]

    @singledispatchmethod
    def _apply(self, request, exchange):
        """Any other request changes nothing."""

    @_apply.register
    def _(self, request: op.OpenTopic, exchange):
        topic = self.topics.setdefault(request.topic, Topic(request.topic, exchange.result))
        require(topic.settings == exchange.result, Promise.DURABLE, "{} has {}.", topic.name, exchange.result)

    @_apply.register
    def _(self, request: op.TopicChange, exchange):
        settings = exchange.result.settings
        self.topics.setdefault(request.topic, Topic(request.topic, settings)).configure(settings, exchange.now)
        self.observe_topic(exchange.result, exchange.now)

    @_apply.register
    def _(self, request: op.DeleteTopic, exchange):
        del self.topics[self.topic(request.topic).name]

    @_apply.register
    def _(self, request: op.DescribeTopics, exchange):
        for info in exchange.result:
            self.observe_topic(info, exchange.now)

    @_apply.register
    def _(self, request: op.Append, exchange):
        self.appends.answered(self.topic(request.topic), exchange)

    @_apply.register
    def _(self, request: op.Locate, exchange):
        for cursor in exchange.result.cursors:
            self.topic(cursor.topic, cursor.topic_id)

    @_apply.register
    def _(self, request: op.Fetch, exchange):
        for each in exchange.result:
            cursor = request.cursors[each.cursor]
            topic, span = self.topic(cursor.topic, cursor.topic_id), cursor.span
            if cursor.offset == op.OLDEST:
                topic.starts_at(cursor.partition, each.first, exchange.now)
            span = span._replace(offset=each.first if span.offset == op.OLDEST else span.offset, until=each.next)
            records = unpack(each.batches, span)
            topic.check_read(cursor.partition, span, records, exchange.began, exchange.now)
            self.counts["records read"] += len(records)

    @_apply.register
    def _(self, request: Erase, exchange):
        self.erasures.begin(self.topics.get(request.topic), request)

    @_apply.register
    def _(self, request: op.CreateGroup, exchange):
        if self.groups.setdefault(request.group, exchange.result.settings).work:
            self.employ(request.group, request.topics[0], exchange.now)
        self.observe_group(exchange.result, exchange.now)

    @_apply.register
    def _(self, request: op.DeleteGroup, exchange):
        self.forget(request.group)

    @_apply.register
    def _(self, request: op.DescribeGroups, exchange):
        for info in exchange.result:
            self.observe_group(info, exchange.now)

    @_apply.register
    def _(self, request: op.Join | op.Heartbeat, exchange):
        self.groups.setdefault(request.group, GroupSettings())
        for lease in exchange.result.leases if exchange.result else ():
            self.topic(lease.cursor.topic, lease.cursor.topic_id)
            self.stream(request.group, lease.cursor.topic).leased(request.member, lease, exchange.now)

    @_apply.register
    def _(self, request: op.Commit, exchange):
        for offset, stored in zip(request.offsets, exchange.result, strict=True):
            self.counts["offsets stored" if stored else "stale commits refused"] += 1
            if stored:
                stream = self.stream(request.group, offset.topic)
                stream.committed(request.member, offset, self.processed[exchange.client], exchange.now)

    @_apply.register
    def _(self, request: op.Leave, exchange):
        for stream in self.streams(request.group):
            stream.left(request.member)

    @_apply.register
    def _(self, request: op.Seek, exchange):
        now = exchange.now
        for move in exchange.result.moves:
            topic, kind = self.topic(move.topic), request.to.kind
            if kind == "start":
                topic.starts_at(move.partition, move.to, now)
            wanted = {"end": topic.end(move.partition), "offset": request.to.value}.get(kind, move.to)
            require(move.to == wanted, Promise.NO_GAP, "A seek to {} went to {}.", request.to, move.to)
            if crew := topic.crews.get(request.group):
                crew.skip([each for each in crew.jobs if each[0] == move.partition and each[1] < move.to], now)
                crew.reopen(
                    [(move.partition, at) for at in range(move.to, topic.end(move.partition))], exchange.began, now
                )
            else:
                self.stream(request.group, move.topic).seek(request, move, now)

    @_apply.register
    def _(self, request: op.Replay, exchange):
        since = request.start.value if request.start.kind == "time" else EARLIEST
        span = Span(0, LATEST, since, request.until.value if request.until else LATEST)
        self.groups.setdefault(request.group, GroupSettings())
        for move in exchange.result.moves:
            topic = self.topic(move.topic)
            topic.starts_at(move.partition, move.gone, exchange.now)
            topic.loosen(exchange.now)
            if crew := topic.crews.get(request.group):
                places = [
                    at
                    for at, each in topic.all()
                    if at[0] == move.partition and since <= (each.time or since) < span.before
                ]
                crew.reopen(places, exchange.began, exchange.now, replaying=True)
            elif exchange.result.created:
                place = self.stream(request.group, move.topic).places[move.partition]
                place.low = place.high = move.to
            else:
                self.stream(request.group, move.topic).replay(span, move, exchange.now)

    @_apply.register
    def _(self, request: op.CancelReplay, exchange):
        for stream in self.streams(request.group):
            stream.cancel()
        for crew in self.crews(request.group):
            crew.skip([place for place, job in crew.jobs.items() if job.replaying], exchange.now)

    @_apply.register
    def _(self, request: op.Enlist, exchange):
        self.groups.setdefault(request.group, GroupSettings(work=True))
        self.employ(request.group, request.topic, exchange.now).enlisted(exchange)

    @_apply.register
    def _(self, request: op.Take, exchange):
        for crew in self.crews(request.group):
            crew.taken(exchange)

    @_apply.register
    def _(self, request: op.Report, exchange):
        for crew in self.crews(request.group):
            crew.reported(exchange)

    @_apply.register
    def _(self, request: op.ListDead, exchange):
        for crew in () if request.after else self.crews(request.group):
            crew.listed(exchange.result, exchange.began, exchange.now)

    @_apply.register
    def _(self, request: op.EndDead, exchange):
        for crew in self.crews(request.group):
            crew.end_letters(exchange)
