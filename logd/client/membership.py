"""Reading as a member of a group: leases, heartbeats and commits."""

import os
import secrets
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Unpack

from msgspec.structs import replace

from logd.client.feed import POLL_SECONDS, Feed, Track
from logd.client.jobs.outcomes import describe
from logd.client.options import ConsumerOptions, refuse_unknown
from logd.client.run import Run
from logd.client.session import Call, Flow, Pending, Session, logger
from logd.protocol import operations as op
from logd.protocol.errors import Conflict, Error, Invalid, NotFound, NotMember, RecordsGone, Unavailable
from logd.protocol.filters import matcher
from logd.protocol.names import COMMAND_LINE, check_name, topic_names
from logd.protocol.positions import parse_position
from logd.protocol.units import parse_zone
from segments.record import Record

COMMIT_SECONDS = 0.1
_LEAVE_SECONDS = 1.0


@dataclass(eq=False)
class Held:
    """A lease, as this member is using it."""

    track: Track
    lease: op.Lease
    committed: int
    revoked: bool = False
    over: bool = False  # the broker takes no more commits for it

    @property
    def ahead(self) -> bool:
        """Whether there is progress that the broker has not stored."""
        return self.track.processed > self.committed

    def report(self, release: bool) -> op.Offset:
        cursor = self.track.cursor
        return op.Offset(cursor.topic, cursor.partition, self.lease.epoch, self.track.processed, release)

    def acknowledge(self, offset: op.Offset) -> None:
        self.committed = max(self.committed, offset.offset)


class Membership(Feed):
    def __init__(
        self, session: Session, topics: str | Sequence[str], group: str, **options: Unpack[ConsumerOptions]
    ) -> None:
        refuse_unknown(options, ConsumerOptions)
        super().__init__(session, options.get("follow", True), options.get("limit"))
        delivery = options.get("delivery", "at-least-once")
        if delivery not in ("at-least-once", "at-most-once"):
            raise Invalid(f'delivery must be "at-least-once" or "at-most-once", not {delivery!r:.80}.')
        self._commit_first = delivery == "at-most-once"
        database, on_replay = options.get("database") is not None, options.get("on_replay") is not None
        if on_replay and not database:
            raise Invalid("on_replay clears rows in the transaction that begins a replay, so it needs database= too.")
        if database and self._commit_first:
            raise Invalid('With database=, each record takes effect exactly once. Leave out delivery="at-most-once".')
        self._join = op.Join(
            check_name("group", group),
            f"{os.getpid()}-{secrets.token_hex(4)}",
            topic_names(topics),
            parse_position(options.get("start", "start"), datetime.now(UTC), parse_zone(options.get("tz"))),
            self.follow,
            program=session.name != COMMAND_LINE,
            database=database,
            on_replay=on_replay,
        )
        self._held: dict[tuple[str, int], Held] = {}
        self._assignment: op.Assignment | None = None
        self._ends: dict[str, list[int]] = {}
        self._topic_ids: dict[str, str | None] = {}  # known only from a lease
        self._beat: Call[Any] | None = None
        self._timer: Pending[None] | None = None
        self._committing: Call[list[bool]] | None = None
        self._urgent = False  # whether a lease may be waiting for the loop to let go of it
        self._closed = False
        self._matches: Callable[[Record], bool] | None = None

    def start(self) -> Flow[None]:
        try:
            assignment = yield from self.session.ask(self._join)
        except GeneratorExit:  # interrupted or cancelled, with the request on its way
            self._depart()
            raise
        self._ends = assignment.ends
        for topic in self._join.topics:
            if topic not in assignment.ends:
                logger.warning('Waiting for topic "%s", which does not exist yet.', topic)
        self._assign(assignment)
        self._heartbeat()

    def finished(self) -> bool:
        if self.follow or self._assignment is None or self._assignment.awaited:
            return False
        return all(
            not each.replay and not each.closed and each.processed >= each.cursor.until for each in self.tracks.values()
        )

    def wanted(self, records: list[Record]) -> list[Record]:
        return list(filter(self._matches, records)) if self._matches else records

    def blame(self, error: Exception) -> Flow[None]:
        """Tell the broker which record the loop raised on, if it had one."""
        if not self.current or self._closed or self.session.closed or not self._join.program:
            return
        track, run = self.current
        if run.taken > run.done:
            cursor, offset = track.cursor, run.records[run.done].offset
            self.count_processed()
            what = offset, run.taken - run.done, describe(error), self._stop_at(track, offset)
            request = op.Blame(self._join.group, cursor.topic, cursor.partition, *what)
            yield self.session.call(request, timeout=_LEAVE_SECONDS)

    def _stop_at(self, track: Track, offset: int) -> int | None:
        """The group's position once this member has left, if no record lies between that and `offset`."""
        track.processed = offset
        return offset

    def moved_on(self) -> None:
        if self._urgent and any(self._due(each) for each in self._held.values()):
            self._commit()
        if self._timer is None and not self.stopped:
            self._timer = self.session.after(COMMIT_SECONDS, self._on_timer)

    def permit(self, track: Track, run: Run, whole: bool) -> Flow[bool]:
        if not self._commit_first:
            return True
        if not whole:
            run.until = run.done + 1
        held = self._held[track.cursor.topic, track.cursor.partition]
        call = self._send({held: replace(held.report(False), offset=run.records[run.until - 1].offset + 1)})
        yield call
        if call.error and self.error:
            raise call.error
        if call.error or not call.value[0]:
            return False
        run.halted = False  # its offset is stored, so nobody else will be given it
        return True

    def failed(self, error: Error) -> None:
        if isinstance(error, RecordsGone):
            error = copy(error)
            error.args = (
                f'{error} Group "{self._join.group}" had yet to receive them. To go on with what is left: '
                f"logd group seek {self._join.group} --to available",
            )
        super().failed(error)

    def close(self) -> Flow[None]:
        """Store what has been processed, and leave."""
        commit, leave = self._depart()
        if leave:
            yield leave
        if commit and commit.error:
            raise Unavailable(
                f"The group's last offsets were not stored, so some records will come again. {commit.error}"
            )

    def rewind(self) -> None:
        if self._commit_first:
            self.asked_for_more()
        super().rewind()

    def _depart(self) -> tuple[Call[list[bool]] | None, Call[None] | None]:
        if self._closed or self.session.closed:
            return None, None
        self._closed = True
        self.halt()
        self.session.cancel(self._beat)
        self.session.cancel(self._timer)
        self.count_processed()
        commit = self._commit()
        leave = op.Leave(self._join.group, self._join.member)
        return commit, self.session.call(leave, timeout=None if commit else _LEAVE_SECONDS)

    def _heartbeat(self) -> None:
        if self.abandoned:
            self._depart()
        elif self._assignment is None:
            self._beat = self.session.call(self._join, self._heard)
        else:
            request = op.Heartbeat(self._join.group, self._join.member, self._assignment.version)
            self._beat = self.session.call(request, self._heard, wait=POLL_SECONDS)

    def _heard(self, call: Call[Any]) -> None:
        if isinstance(call.error, NotMember):
            self._assignment = None
            if cursors := [each.cursor for each in self.tracks.values()]:
                self.session.call(op.Fetch(cursors, 0), self._probed)
            for held in self._held.values():
                self._end(held)
        elif call.error:
            self.failed(call.error)
            if not isinstance(call.error, Unavailable):
                return
        elif call.value:
            self._assign(call.value)
        self._heartbeat()

    def _probed(self, call: Call[Any]) -> None:
        """A restored log has no members. One that had fetched past its end must not go on as if nothing happened."""
        if isinstance(call.error, Conflict) and not self.error:
            self.failed(call.error)

    def _assign(self, assignment: op.Assignment) -> None:
        before, self._held, self._assignment = self._held, {}, assignment
        changed, self._matches = False, matcher(assignment.where)
        for lease in assignment.leases:
            key = lease.cursor.topic, lease.cursor.partition
            if key in before and before[key].lease.epoch == lease.epoch:
                held = self._held[key] = before.pop(key)
            else:
                held, changed = self._held.setdefault(key, self._take(lease)), True
            if lease.revoked:
                held.revoked = True
                self.close_track(held.track)
        for held in before.values():
            self._end(held)
        self._urgent = any(each.revoked or each.track.replay for each in self._held.values())
        if changed or before:
            self.error = None if isinstance(self.error, RecordsGone) else self.error
            self.tracks = {key: held.track for key, held in self._held.items()}
            self.tracks_changed()
        self._notice_deleted(assignment)
        self.moved_on()
        self.tell()

    def _take(self, lease: op.Lease) -> Held:
        return Held(self._track(lease.cursor, lease.replay), lease, lease.cursor.offset)

    def _track(self, cursor: op.Cursor, replay: bool) -> Track:
        ends = self._ends.get(cursor.topic, [])
        end = cursor.until if replay else ends[cursor.partition] if cursor.partition < len(ends) else 0
        if not self.follow:
            cursor.until = end
        return Track(cursor, cursor.offset, end, replay)

    def _notice_deleted(self, assignment: op.Assignment) -> None:
        ids = {lease.cursor.topic: lease.cursor.topic_id for lease in assignment.leases}
        for topic, id in self._topic_ids.items():
            if topic not in assignment.ends or (id and ids.get(topic, id) != id):
                self.failed(NotFound(f'Topic "{topic}" was deleted while it was being read.'))
                for (name, _), held in self._held.items():
                    if name == topic:
                        self.close_track(held.track)
        self._topic_ids = {topic: ids.get(topic) or self._topic_ids.get(topic) for topic in assignment.ends}

    def _end(self, held: Held) -> None:
        held.over = True
        self.close_track(held.track)

    def _due(self, held: Held) -> bool:
        """Whether the broker is waiting to hear of this lease: it is revoked, or its replay is complete."""
        if held.over or (self.current is not None and self.current[0] is held.track):
            return False
        return held.revoked or (held.track.replay and held.track.processed >= held.track.cursor.until)

    def _on_timer(self, _: object) -> None:
        self._timer = None
        self.count_processed()
        waiting = self._committing is not None and not self._committing.done
        if (waiting or self._commit() or self.current) and not self._closed:
            self._timer = self.session.after(COMMIT_SECONDS, self._on_timer)

    def _commit(self) -> Call[list[bool]] | None:
        offsets = {
            held: held.report(self._due(held))
            for held in self._held.values()
            if self._due(held) or (held.ahead and not held.over)
        }
        self._committing = self._send(offsets) if offsets else None
        return self._committing

    def _send(self, offsets: dict[Held, op.Offset]) -> Call[list[bool]]:
        for held, offset in offsets.items():
            held.over |= offset.release
        request = op.Commit(self._join.group, self._join.member, list(offsets.values()))
        return self.session.call(request, partial(self._committed, offsets))

    def _committed(self, offsets: dict[Held, op.Offset], call: Call[list[bool]]) -> None:
        for index, (held, offset) in enumerate(offsets.items()):
            if call.error:
                held.over &= not offset.release  # so that it is sent again
            elif call.value[index]:
                held.acknowledge(offset)
            else:
                self._end(held)
        if call.error:
            self.failed(call.error)
