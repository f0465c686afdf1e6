"""A member whose leases say which partitions to read, and whose database says from where. This does no I/O."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Unpack, cast

from msgspec.structs import replace

from logd.client.feed import Track
from logd.client.membership import Held, Membership
from logd.client.options import ConsumerOptions
from logd.client.run import Run
from logd.client.session import Flow, Pending, Session
from logd.protocol import operations as op
from logd.protocol.errors import Error, Unavailable

TRANSACTION_SECONDS = 0.1


@dataclass(eq=False)
class Kept(Held):
    """A lease whose offset is kept in the database. Its track is closed until its row has been read."""

    group_id: str = ""
    replay_id: int = 0  # as the database had it when the row was read
    row: op.Row | None = None  # as committed
    mirrored: tuple[op.Row | None, int] = None, 0  # the row and the replay's id, as the broker has them

    @property
    def ahead(self) -> bool:
        return (self.row, self.replay_id) != self.mirrored

    @property
    def unplaced(self) -> bool:
        return self.track.closed and not (self.revoked or self.over)

    def report(self, release: bool) -> op.Offset:
        return replace(super().report(release), offset=0, row=self.row, replay_id=self.replay_id)

    def acknowledge(self, offset: op.Offset) -> None:
        self.mirrored = offset.row, offset.replay_id


class DatabaseMembership(Membership):
    """Decides when a transaction should end, and tells the broker only what the database has committed."""

    def __init__(
        self, session: Session, topics: str | Sequence[str], group: str, **options: Unpack[ConsumerOptions]
    ) -> None:
        super().__init__(session, topics, group, **options)
        self.group = group
        self._written: set[Kept] = set()  # the loop has had records of these in the open transaction
        self._left_when_committed = self._left
        self._allowance = 1  # records in a transaction
        self._deadline: Pending[None] | None = None  # of the open transaction

    def offer(self, whole: bool, open: bool) -> Flow[Run | None]:
        """The next records, or None where the database must be attended to first. Waits only with nothing open."""
        self.asked_for_more()
        if open and not self._deadline:
            self._deadline = self.session.after(TRANSACTION_SECONDS, self._expire)
        if self._ripe() or (self._unplaced() and not self.error):
            return None
        try:
            run = yield from self.next_run(whole)
        except Error as error:
            if not open:
                raise
            self.error = error  # until what came before it is committed
            return None
        if run and open and self.current:
            cursor = self.current[0].cursor
            self._written.add(cast(Kept, self._held[cursor.topic, cursor.partition]))
            if not whole:
                run.until = min(run.until, run.done + self._allowance - self._uncommitted)
            run.halted = False
            if self.stopped:  # which takes no lock, so it may have halted the run a moment ago
                run.halted = True
        return run

    def finished(self) -> bool:
        return bool(self._deadline or self._unplaced() or self.advances()) or super().finished()

    def ended(self) -> bool:
        return self.stopped or not self._left or (not self.error and super().finished())

    def advances(self) -> list[tuple[Kept, op.Row]]:
        """What to commit, in one order for all members. Gaps and records outside a replay's times are passed too."""
        rows = [
            (kept, kept.row.at(kept.track.processed))
            for kept in {*self._written, *(each for each in self._kept() if not each.track.closed)}
            if kept.row and kept.track.processed > kept.row.position
        ]
        return sorted(rows, key=lambda each: (each[0].lease.cursor.topic, each[0].lease.cursor.partition))

    def committed(self, advances: list[tuple[Kept, op.Row]]) -> None:
        for kept, row in advances:
            kept.row = row
            if kept.track.replay and row.replay_offset is None:
                self.close_track(kept.track)
        self._allowance = max(self._allowance, 2 * self._uncommitted)
        self._left_when_committed = self._left
        self._end_transaction()

    def rolled_back(self, fenced: bool) -> None:
        """Whatever the loop was given comes again. Transactions start small, so a loop that soon fails still gains."""
        if self._written or fenced:
            for kept in self._kept():
                self.close_track(kept.track)
            self.current, self._left, self._allowance = None, self._left_when_committed, 1
        self._end_transaction()

    def to_place(self) -> tuple[list[Kept], int]:
        """The leases whose rows must be read, and the replay that the broker has announced, if any."""
        return self._unplaced(), self._assignment.replay_id if self._assignment else 0

    def place(self, rows: dict[Kept, op.Row], replay_id: int) -> Flow[None]:
        """Read on from these rows, once the broker has found them within the log."""
        if self._closed:
            return
        for kept, row in rows.items():
            kept.row, kept.replay_id = row, replay_id
        call = self._send({kept: kept.report(False) for kept in rows})
        yield call
        for kept, row in rows.items():
            if call.error:
                kept.row = None
            elif kept.unplaced:
                cursor, replay = replace(kept.lease.cursor, offset=row.position), row.replay_offset is not None
                if replay:
                    cursor.until, cursor.since, cursor.before = row.offset, row.since, row.before
                kept.lease.skip = None
                kept.track = self.tracks[cursor.topic, cursor.partition] = self._track(cursor, replay)
        self.tracks_changed()

    def sleep(self, seconds: float) -> Flow[None]:
        """Ends early when there is news, such as `stop`."""
        if self._closed:
            raise Error("The consumer was closed while it waited for the database.")
        news = self._news = Pending()
        timer = self.session.after(seconds, lambda _: news.finish())
        yield news
        self.session.cancel(timer)

    def close(self) -> Flow[None]:
        with suppress(Unavailable):  # the database has the offsets, and the next member tells the broker
            yield from super().close()

    @property
    def _uncommitted(self) -> int:
        return self._left_when_committed - self._left

    def _stop_at(self, track: Track, offset: int) -> int | None:
        rows = [kept.row for kept in self._kept() if kept.track is track and kept.row and not self._uncommitted]
        return rows[0].position if rows else None

    def _kept(self) -> list[Kept]:
        return cast(list[Kept], list(self._held.values()))

    def _unplaced(self) -> list[Kept]:
        return [kept for kept in self._kept() if kept.unplaced]

    def _ripe(self) -> bool:
        overdue = self._deadline is not None and self._deadline.deadline <= self.session.clock()
        return overdue or self._uncommitted >= self._allowance

    def _expire(self, _: object) -> None:
        if self.current:
            self.current[1].halted = True

    def _end_transaction(self) -> None:
        self.session.cancel(self._deadline)
        self._deadline = None
        self._written.clear()
        if not self._closed:
            self.moved_on()

    def _take(self, lease: op.Lease) -> Kept:
        track = Track(lease.cursor, 0, 0, closed=True)
        return Kept(track, lease, 0, group_id=self._assignment.group_id if self._assignment else "")

    def _due(self, held: Held) -> bool:
        return held.revoked and held not in self._written and super()._due(held)
