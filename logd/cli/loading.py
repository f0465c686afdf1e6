"""Sending a source's records, while knowing which line to go on from if that stops. Compiled."""

from collections.abc import Iterator

from logd.cli.formats.entry import Entry
from logd.cli.interrupts import stopping_with
from logd.cli.progress import Bar
from logd.cli.source import BadLine, Source
from logd.client.producer import Producer
from logd.client.terms import When
from logd.protocol.errors import Error, Invalid, Overloaded
from logd.protocol.partitioner import partition_of
from logd.protocol.units import count_of

Terms = tuple[str | None, When | None, When | None]  # every record's priority, delay and expiry


class Load:
    def __init__(self, source: Source, name: str, producer: Producer, partitions: int, terms: Terms, bar: Bar) -> None:
        self._source = source
        self._name = name
        self._producer = producer
        self._partitions = partitions
        self._terms = terms
        self._bar = bar
        self._unconfirmed: list[int] = []  # the first line of each record from the `_confirmed`th on
        self._confirmed = 0
        self.moved = 0  # copied records that went to another partition
        self._last = source.from_line - 1  # the last line of the latest record

    def run(self, entries: Iterator[Entry], with_ids: bool) -> None:
        """Store every record, or raise an error that says where this stopped and how to go on."""
        try:
            with stopping_with(self._source.stop):
                try:
                    self._send(entries)
                finally:
                    self._producer.close()  # if the broker has failed, that is the error to report
        except BadLine as bad:
            raise Error(f"Line {bad.number} of {self._name} {bad}\n{self._how_to_pass(bad)}") from None
        except KeyboardInterrupt:
            raise Error(f"Interrupted.\n{self._how_to_go_on(with_ids, certain=False)}") from None
        except Error as error:
            if not self._unconfirmed:
                raise
            raise Error(f"{error}\n{self._how_to_go_on(with_ids, certain=isinstance(error, Overloaded))}") from None

    def _send(self, entries: Iterator[Entry]) -> None:
        position = 0
        priority, delay, expires = self._terms
        for entry in entries:
            # Noted first, since an interrupted send may have taken the record.
            self._unconfirmed.append(entry.first)
            self._last = entry.last
            try:
                self._producer.send(
                    entry.value,
                    key=entry.key,
                    headers=entry.headers,
                    time=entry.time,
                    id=entry.id,
                    partition=None if entry.partition is None else self._place(entry.partition, entry.key),
                    priority=priority,
                    delay=delay,
                    expires=expires,
                )
            except Invalid as error:
                raise BadLine(entry.first, f"cannot be stored. {error}", entry.last) from None
            if position != self._source.position:
                position = self._source.position
                self._forget_confirmed()
                self._bar.update(position, count_of(self._confirmed, "record"))

    def _place(self, partition: int, key: bytes | None) -> int | None:
        """A copied record keeps its partition if it can. One with a key goes where that takes it."""
        here = partition % self._partitions if key is None else int(partition_of(key, self._partitions))
        self.moved += here != partition
        return here if key is None else None

    def _forget_confirmed(self) -> None:
        stored = self._producer.stored
        del self._unconfirmed[: stored - self._confirmed]
        self._confirmed = stored

    def _stored_before(self, line: int) -> str:
        if not self._producer.stored:
            return "No record was stored."
        known, lines = self._producer.duplicates, _lines(self._source.from_line, line - 1)
        stored = f"Stored {count_of(self._producer.stored - known, 'record')}, from {lines}."
        return f"{stored} Left out {known:,} whose id the topic already had." if known else stored

    def _how_to_pass(self, bad: BadLine) -> str:
        if not self._producer.stored and self._source.from_line == 1:
            skip = "" if bad.last is None else f", or skip the line with --from-line {bad.last + 1}"
            return f"No record was stored.\nCorrect the file or the options, and run the command again{skip}."
        if bad.last is not None:
            advice = f"add --from-line {bad.number}, or skip it with --from-line {bad.last + 1}"
            return f"{self._stored_before(bad.number)}\nTo go on, correct it and {advice}."
        advice = f"add --from-line {self._last + 1}" if self._last else "run the command again"
        return f"{self._stored_before(self._last + 1)}\nTo go on, correct it and {advice}."

    def _how_to_go_on(self, with_ids: bool, certain: bool) -> str:
        self._forget_confirmed()
        line = self._unconfirmed[0] if self._unconfirmed else self._last + 1
        if certain or not self._unconfirmed:
            return f"{self._stored_before(line)}\nTo go on, add --from-line {line}."
        stored = f"{self._stored_before(line)} " if self._producer.stored else ""
        risk = "Known ids are left out" if with_ids else "Those that were stored will then be there twice"
        return (
            f"{stored}The broker did not confirm {_lines(line, self._last)}, which may be stored in part.\n"
            f"To go on, add --from-line {line}. {risk}."
        )


def _lines(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first} to {last}"
