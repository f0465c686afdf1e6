"""Reading a topic between two positions, as no group."""

from copy import copy
from datetime import UTC, datetime
from typing import Unpack

from msgspec.structs import replace

from logd.client.bundle import to_bytes
from logd.client.feed import POLL_SECONDS, Feed, Track
from logd.client.options import ReadOptions, refuse_unknown
from logd.client.session import Call, Flow, Session, logger
from logd.protocol import operations as op
from logd.protocol.errors import Error, RecordsGone, Unavailable
from logd.protocol.names import check_name
from logd.protocol.positions import START, parse_position
from logd.protocol.units import format_time, parse_zone
from segments.record import Record


class Reading(Feed):
    def __init__(self, session: Session, topic: str, **options: Unpack[ReadOptions]) -> None:
        refuse_unknown(options, ReadOptions)
        super().__init__(session, options.get("follow", False), options.get("limit"))
        now, zone = datetime.now(UTC), parse_zone(options.get("tz"))
        key, until = options.get("key"), options.get("until")
        self._key = None if key is None else to_bytes("key", key)
        self._request = op.Locate(
            check_name("topic", topic),
            parse_position(options.get("start", "start"), now, zone),
            None if until is None else parse_position(until, now, zone),
            options.get("partition"),
        )

    def start(self) -> Flow[None]:
        located = yield from self.session.ask(replace(self._request, known=0 if self.follow else None))
        if not located.partitions:
            logger.warning('Waiting for topic "%s", which does not exist yet.', self._request.topic)
        if located.deleted is not None:
            logger.warning(
                'Retention has deleted records of "%s" with times up to %s, so this range is incomplete.',
                *(self._request.topic, format_time(located.deleted)),
            )
        self._add(located)

    def finished(self) -> bool:
        return bool(self.tracks) and all(each.processed >= each.cursor.until for each in self.tracks.values())

    def wanted(self, records: list[Record]) -> list[Record]:
        return records if self._key is None else [record for record in records if record.key == self._key]

    def failed(self, error: Error) -> None:
        if isinstance(error, RecordsGone):
            error = copy(error)
            error.args = (
                f"{error} To read on: logd read {error.topic} --partition {error.partition} --from {error.end}",
            )
        super().failed(error)

    def _add(self, located: op.Located) -> None:
        for cursor, end in zip(located.cursors, located.ends, strict=True):
            if not self.follow:
                cursor.until = min(cursor.until, end)
            track = self.tracks.setdefault((cursor.topic, cursor.partition), Track(cursor, cursor.offset, end))
            if self._request.start == START and track.cursor is cursor and cursor.offset < cursor.until:
                cursor.offset = op.OLDEST  # retention may move on before the first fetch
        if located.cursors:
            self.tracks_changed()
        if self.follow:
            # All that is in a partition which appears later came after the position that was asked for.
            start = self._request.start if self._request.start.kind == "time" else START
            self._request = replace(self._request, start=start, known=located.partitions)
            self._watch()

    def _watch(self) -> None:
        if not self.stopped:
            self.session.call(self._request, self._watched, wait=POLL_SECONDS)

    def _watched(self, call: Call[op.Located]) -> None:
        if call.error is None:
            self._add(call.value)
        elif isinstance(call.error, Unavailable):
            self._watch()
        else:
            self.failed(call.error)
