"""Sending a source's records, while knowing which line to go on from if that stops."""

from collections.abc import Iterator
from itertools import chain

from logd import Producer, TopicInfo
from logd.cli.formats import Format
from logd.cli.formats.entry import Entries, Lines, Rules
from logd.cli.interrupts import stopping_with
from logd.cli.progress import Bar
from logd.cli.source import BadLine, Source
from logd.protocol.errors import Error, Invalid, Overloaded
from logd.protocol.units import count_of, format_size


class Load:
    def __init__(self, source: Source, name: str, producer: Producer, topic: TopicInfo, bar: Bar) -> None:
        self._source = source
        self._name = name
        self._producer = producer
        self._topic = topic
        self._bar = bar
        self._unconfirmed: list[int] = []  # the line of each record from the `_confirmed`th on
        self._confirmed = 0
        self._confirmed_line = source.from_line - 1

    def run(self, format: Format, rules: Rules) -> None:
        """Store every record, or raise an error that says where this stopped and how to go on."""
        try:
            with stopping_with(self._source.stop):
                try:
                    self._send(format.entries(chain.from_iterable(self._blocks(format)), rules))
                finally:
                    self._producer.close()  # if the broker has failed, that is the error to report
        except BadLine as bad:
            raise Error(
                f"Line {bad.number} of {self._name} {bad}\n{self._stored_before(bad.number)}\n"
                f"To go on, correct it and add --from-line {bad.number}, or skip it with --from-line {bad.number + 1}."
            ) from None
        except KeyboardInterrupt:
            raise Error(f"Interrupted.\n{self._how_to_go_on(rules, certain=False)}") from None
        except Error as error:
            if not self._unconfirmed:
                raise
            raise Error(f"{error}\n{self._how_to_go_on(rules, certain=isinstance(error, Overloaded))}") from None

    def _send(self, entries: Entries) -> None:
        send, note = self._producer.send, self._unconfirmed.append
        partitions = self._topic.settings.partitions
        for number, value, key, headers, time, id, partition in entries:
            note(number)  # first, since an interrupted send may have taken the record
            try:
                send(value, key=key, headers=headers, time=time, id=id, partition=partition and partition % partitions)
            except Invalid as error:
                raise BadLine(number, f"cannot be stored. {error}") from None

    def _blocks(self, format: Format) -> Iterator[Lines]:
        name, limit = self._topic.name, self._topic.settings.max_record_size
        too_long = (
            f'is too long: topic "{name}" takes records of at most {format_size(limit)}. '
            f"To allow more, run: logd topic set {name} --max-record-size SIZE"
        )
        # The producer measures each record exactly. This bound only keeps an endless line out of memory.
        for block in self._source.blocks(format.expansion * max(limit, 4096), too_long):
            yield block
            self._forget_confirmed()
            self._bar.update(self._source.position, count_of(self._confirmed, "record"))

    def _forget_confirmed(self) -> None:
        if count := self._producer.stored - self._confirmed:
            self._confirmed += count
            self._confirmed_line = self._unconfirmed[count - 1]
            del self._unconfirmed[:count]

    def _stored_before(self, line: int) -> str:
        if not self._producer.stored:
            return "No record was stored."
        return f"Stored {count_of(self._producer.stored, 'record')}, from {_lines(self._source.from_line, line - 1)}."

    def _how_to_go_on(self, rules: Rules, certain: bool) -> str:
        self._forget_confirmed()
        line = self._unconfirmed[0] if self._unconfirmed else self._confirmed_line + 1
        if certain or not self._unconfirmed:
            return f"{self._stored_before(line)}\nTo go on, add --from-line {line}."
        stored = f"{self._stored_before(line)} " if self._producer.stored else ""
        risk = "Known ids are left out" if rules.id_field else "Those that were stored will then be there twice"
        return (
            f"{stored}The broker did not confirm {_lines(line, self._unconfirmed[-1])}, which may be stored in part.\n"
            f"To go on, add --from-line {line}. {risk}."
        )


def _lines(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first} to {last}"
