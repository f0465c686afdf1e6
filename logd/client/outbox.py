"""Records on their way to one topic: batching, sequence numbers, and what happens when an append fails."""

import secrets
from copy import copy
from datetime import datetime
from functools import partial
from typing import Final

from logd.client.bundle import Bundle, Headers, OutOfBounds, Ticket
from logd.client.session import Call, Flow, Pending, Session
from logd.protocol import operations as op
from logd.protocol.errors import Error, Invalid, LayoutChanged, Unavailable
from logd.protocol.names import check_name
from logd.protocol.results import Stored, TopicSettings
from logd.protocol.units import count_of
from segments.batch import unpack
from segments.compression import CODECS, NONE

LINGER_SECONDS: Final = 0.002  # how long a producer's first record waits for company
_LOOK_UP_EVERY: Final = 128 * 1024  # a busy producer attends to its socket after this many bytes
_BUNDLE_SIZE: Final = 4 * 1024 * 1024

Fields = tuple[
    object, object, Headers | None, datetime | None, object, object, op.Terms | None
]  # what Bundle.add takes


class Outbox:
    """One request is in flight at a time, and records gather behind it. So a failure cannot reorder them."""

    def __init__(self, session: Session, topic: str, compression: str | None = None) -> None:
        if compression is not None and compression not in CODECS:
            raise Invalid(f"{compression!r:.80} is not a compression. Use one of {', '.join(CODECS)}.")
        self.topic = check_name("topic", topic)
        self.stored = 0  # records acknowledged, duplicates included
        self.duplicates = 0
        self._session = session
        self._codec = CODECS[compression] if compression else NONE
        self._settings: TopicSettings | None = None
        self._opening: Call[TopicSettings] | None = None
        self._sealed: list[Bundle] = []  # the first is in flight
        self._moved: Pending[None] | None = None
        self._turn = secrets.randbits(16)
        self._start_afresh()
        self.open = Bundle(topic, TopicSettings(), NONE, 0)
        self.open.refusal = Error("This producer is not open. Use it in a with block.")

    @property
    def unsent(self) -> int:
        return sum(bundle.count for bundle in (*self._sealed, self.open))

    def prepare(self) -> Flow[None]:
        """Learn the topic's settings, creating it if need be."""
        opening = self._ask_settings(None)
        yield opening
        opening.result()

    def append(self, fields: Fields, timeout: float | None) -> Ticket:
        ticket = Ticket(self._session.clock() + (timeout or self._session.timeout))
        if self._settings is not None:
            try:
                self._enter(ticket, fields)
                return ticket
            except OutOfBounds:
                pass  # the topic's settings may have changed
        self._ask_settings(timeout).callbacks.append(partial(self._enter_once_open, ticket, fields))
        return ticket

    def add_again(self, fields: Fields) -> Flow[None]:
        """Try a record that did not fit once more, in case the topic's settings have changed."""
        yield from self.prepare()
        self.open.add(*fields)

    def attend(self) -> Flow[None]:
        """What a producer does at its bundle's mark: send if possible, and wait if too much is unsent."""
        bundle = self.open
        if bundle.size >= _BUNDLE_SIZE or (bundle.mark and not self._sealed):
            self._seal()
        else:
            if not self._sealed:
                self._session.after(LINGER_SECONDS, self._linger)
            bundle.mark = bundle.size + _LOOK_UP_EVERY
        while len(self._sealed) > 2:
            yield self._movement()

    def flush(self) -> Flow[None]:
        """Wait until every record added so far is on disk, or raise why one is not."""
        if self._settings:
            self._seal()
            last = self._sealed[-1].turn if self._sealed else -1
            while self._sealed and self._sealed[0].turn <= last:
                yield self._movement()
            if self.open.refusal:
                raise self.open.refusal

    def _ask_settings(self, timeout: float | None) -> Call[TopicSettings]:
        if self._opening is None or self._opening.done or timeout:
            self._opening = self._session.call(op.OpenTopic(self.topic), self._opened, timeout=timeout)
        return self._opening

    def _enter_once_open(self, ticket: Ticket, fields: Fields, opening: Call[TopicSettings]) -> None:
        try:
            opening.result()
            self._enter(ticket, fields)
        except Error as error:
            ticket.finish(None, copy(error))

    def _enter(self, ticket: Ticket, fields: Fields) -> None:
        bundle = self.open
        value, key, headers, time, id, partition, terms = fields
        bundle.add(value, key, headers, time, id, partition, terms)
        assert bundle.latest is not None
        ticket.share, ticket.index = bundle.latest, bundle.latest.count - 1
        bundle.tickets.append(ticket)
        if self._sealed:
            self._limit(ticket)
        if not self._sealed or bundle.size >= _BUNDLE_SIZE:
            self._seal()

    def _limit(self, ticket: Ticket) -> None:
        """An append that waits behind others may have to give up before its bundle does."""
        session = self._session
        timer = session.after(ticket.deadline - session.clock(), lambda _: ticket.finish(None, self._in_doubt()))
        ticket.callbacks.append(lambda _: session.cancel(timer))

    def _start_afresh(self) -> None:
        """After a failure nobody knows which sequence numbers the broker has seen, so go on as another producer."""
        self._producer = secrets.randbits(63)
        self._sequences: dict[int, int] = {}

    def _bundle(self, turn: int) -> Bundle:
        assert self._settings is not None
        return Bundle(self.topic, self._settings, self._codec, turn)

    def _opened(self, call: Call[TopicSettings]) -> None:
        if call.error is None and call.value != self._settings:
            refusal = self.open.refusal if self._settings else None
            self._seal()
            self._settings = call.value
            self.open = self._bundle(self._turn)
            self.open.refusal = refusal

    def _linger(self, _: object) -> None:
        if not self._sealed:
            self._seal()

    def _seal(self) -> None:
        if self.open.count:
            self._sealed.append(self.open)
            self._turn += 1
            self.open = self._bundle(self._turn)
            if len(self._sealed) == 1:
                self._send()

    def _send(self) -> None:
        bundle, parts = self._sealed[0], []
        for partition, share in bundle.shares.items():
            share.close_batch(self._codec)
            sequence, terms = self._sequences.get(partition, 0), share.terms if any(share.terms) else []
            parts.append(op.Part(partition, sequence, b"".join(share.batches), share.ids, terms))
        request = op.Append(
            self.topic, bundle.partitions, bundle.max_record_size, self._producer, parts, bundle.compact
        )
        deadline = 0.0
        for ticket in bundle.tickets:
            deadline = max(deadline, ticket.deadline)
        timeout = max(deadline - self._session.clock(), 0.001) if deadline else None
        try:
            self._session.call(request, self._answered, timeout=timeout)
        except Error as error:
            self._fail(error)

    def _answered(self, call: Call[list[op.Placed]]) -> None:
        if call.error:
            self._refused(call.error)
            return
        bundle, answers = self._sealed[0], call.value
        places: dict[int, op.Placed] = {}
        for partition, share in bundle.shares.items():
            placed = places[partition] = answers[len(places)]
            self._sequences[partition] = (self._sequences.get(partition, 0) + share.count) % op.SEQUENCES
            self.duplicates += len(placed.known)
        self.stored += bundle.count
        for ticket in bundle.tickets:
            ticket.finish(self._stored(ticket.share.partition, ticket.index, places[ticket.share.partition]))
        self._next()

    def _refused(self, error: Error) -> None:
        if isinstance(error, LayoutChanged):
            self._session.call(op.OpenTopic(self.topic), self._sort_again)
        else:
            self._fail(self._in_doubt() if isinstance(error, Unavailable) else error)

    def _stored(self, partition: int, index: int, placed: op.Placed) -> Stored:
        if not placed.known:
            return Stored(self.topic, partition, placed.offset + index)
        if index in placed.known:
            return Stored(self.topic, *placed.known[index], duplicate=True)
        return Stored(self.topic, partition, placed.offset + index - sum(each < index for each in placed.known))

    def _next(self) -> None:
        del self._sealed[0]
        if self._sealed:
            self._send()
        else:
            self._seal()
        if moved := self._moved:
            self._moved = None
            moved.finish()

    def _movement(self) -> Pending[None]:
        """The end of the request in flight."""
        moved = self._moved = self._moved or Pending()
        return moved

    def _fail(self, error: Error) -> None:
        """Appends fail alone. A producer stops at its first failure, so that what is stored has no holes."""
        self._start_afresh()
        for ticket in self._sealed[0].tickets:
            ticket.finish(None, copy(error))
        if not self._sealed[0].tickets:
            error = copy(error)
            error.args = (
                f"The producer stopped with {count_of(self.stored, 'record')} stored and the next {self.unsent:,} "
                f"unconfirmed. {error}",
            )
            self.open = self._bundle(self._turn)
            self.open.refusal = error
            self._sealed = self._sealed[:1]
        self._next()

    def _in_doubt(self) -> Error:
        return Unavailable(
            f"An append may or may not be stored: repeat it with the same id. {self._session.unavailable()}"
        )

    def _sort_again(self, call: Call[TopicSettings]) -> None:
        self._opened(call)
        if call.error:
            self._fail(call.error)
            return
        old = self._sealed[0]
        new = self._bundle(old.turn)
        tickets = {(each.share.partition, each.index): each for each in old.tickets}
        for partition, share in old.shares.items():
            records = [
                (each, terms) for batch, terms in zip(share.batches, share.terms, strict=True) for each in unpack(batch)
            ]
            for index, (record, terms) in enumerate(records):
                ticket, id = tickets.get((partition, index)), share.ids[index] if share.ids else None
                try:
                    placed = new.place(
                        record.key, record.value, record.packed_headers, record.timestamp, id, partition, terms
                    )
                except OutOfBounds as error:
                    if ticket is None:
                        self._fail(error)
                        return
                    ticket.finish(None, error)
                    continue
                if ticket:
                    ticket.share, ticket.index = placed, placed.count - 1
                    new.tickets.append(ticket)
        self._sealed[0] = new
        self._send()
