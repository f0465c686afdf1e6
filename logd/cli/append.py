"""`logd append`."""

import csv
import io
import os
import stat
import sys
from datetime import UTC, datetime
from typing import IO, Any

import click
from msgspec import Struct

from logd import TopicInfo
from logd.cli import options
from logd.cli.connection import connect
from logd.cli.formats import FORMATS, format_of
from logd.cli.formats.entry import Rules
from logd.cli.formats.times import DATE_ORDERS, TIME_UNITS, Times
from logd.cli.loading import Load, Terms
from logd.cli.output import say, show_json
from logd.cli.progress import Bar
from logd.cli.source import Source
from logd.cli.values import ENCODING, FIELD, HEADER, KEY, TOPIC
from logd.client.options import Compression
from logd.client.terms import parse_when, terms_of
from logd.protocol.errors import Invalid, did_you_mean
from logd.protocol.units import count_of, format_size, parse_zone
from segments.compression import CODECS
from segments.stored import PRIORITIES

_LINE = click.IntRange(1)


class Appended(Struct):
    topic: str
    appended: int
    duplicates: int


class _Input(click.File):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> IO[Any]:
        if value == "-" and sys.stdin is None:
            raise click.UsageError("Standard input is closed. Name a file, or pipe the records in.", ctx)
        return super().convert(value, param, ctx)


def _separator(text: str) -> str:
    separator = "\t" if text.lower() in ("tab", r"\t") else text
    if len(separator) != 1 or separator in '"\r\n':
        raise click.BadParameter(f"{text!r:.80} is not a separator. Give one character, such as ';', or the word tab.")
    return separator


def _names(text: str) -> list[str]:
    names = [name.strip() for name in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))]
    if not any(names) or not all(name.isprintable() for name in names):
        raise click.BadParameter(f"{text!r:.80} is not a list of names. Write it as id,account,amount.")
    return names


@click.command(
    epilog=options.examples(
        "logd append movements march.jsonl --key-field account --time-field at",
        "logd append movements march.jsonl --id-field id --header source=bank --compression zstd",
        "logd append movements april.csv --key-field account --time-field date --date-order dmy --tz Europe/Madrid",
        "echo 'monthly fee' | logd append fees --key ana",
        "echo 'Your code is 4711.' | logd append sms --priority high --delay 10s --expires 5m",
    )
)
@click.argument("topic", type=TOPIC)
@click.argument("file", type=_Input("rb"), default="-")
@click.option("--key", type=KEY, metavar="KEY", help="One key for every record.")
@click.option("--key-field", type=FIELD, help="The field or column with each record's key, such as customer.id.")
@click.option("--time-field", type=FIELD, help="The field or column with each record's time. Default: now.")
@click.option("--date-order", type=click.Choice(list(DATE_ORDERS)), help="For dates such as 03/04/2027.")
@click.option("--time-unit", type=click.Choice(list(TIME_UNITS)), help="For times that are numbers.")
@options.tz
@click.option("--id-field", type=FIELD, help="The field or column with each record's id. A known id is left out.")
@click.option("--header", "headers", type=HEADER, multiple=True, help="A header for every record. May be repeated.")
@click.option("--priority", type=click.Choice(PRIORITIES), help="For work groups. Default: normal.")
@click.option("--delay", metavar="WHEN", help="For work groups: run no sooner than this, as in 10m or an ISO time.")
@click.option("--expires", metavar="WHEN", help="For work groups: give up on a job that has not started by then.")
@click.option("--compression", type=click.Choice(list(CODECS)), help="Compress the batches. Default: do not.")
@click.option("--format", type=click.Choice(list(FORMATS)), help="Default: from the file's name, else lines.")
@click.option("--encoding", type=ENCODING, help="The input's encoding. Default: UTF-8 or UTF-16.")
@click.option("--separator", type=_separator, metavar="CHAR", help="CSV: what is between cells, if it is not clear.")
@click.option("--header-line", type=_LINE, metavar="N", help="CSV: the line with the column names, if it is not clear.")
@click.option("--columns", type=_names, metavar="A,B,C", help="CSV: column names, for none or for --header-line's.")
@click.option("--from-line", type=_LINE, default=1, metavar="N", help="Leave out the records before line N.")
@options.as_json
@options.url
def append(
    topic: str,
    file: io.BufferedIOBase,
    key: bytes | None,
    key_field: str | None,
    time_field: str | None,
    date_order: str | None,
    time_unit: str | None,
    tz: str | None,
    id_field: str | None,
    headers: tuple[str, ...],
    priority: str | None,
    delay: str | None,
    expires: str | None,
    compression: Compression | None,
    format: str | None,
    encoding: str | None,
    separator: str | None,
    header_line: int | None,
    columns: list[str] | None,
    from_line: int,
    as_json: bool,
    url: str | None,
) -> None:
    """Store each line of FILE, or of standard input, as a record. A row of CSV becomes a JSON object.

    Blank lines are left out, and the topic is created if need be. A bad line stops the command, which then says what
    is stored and how to go on.
    """
    name = "standard input" if file is getattr(sys.stdin, "buffer", None) else getattr(file, "name", "the input")
    format = format or format_of(name)
    if key is not None and key_field:
        raise click.UsageError("Choose --key, for one key, or --key-field, for each line's own.")
    if format == "envelope" and (key is not None or key_field or time_field or id_field):
        raise click.UsageError("--format envelope takes no --key, --key-field, --time-field or --id-field.")
    terms = _terms(priority, delay, expires, tz)
    unused_zone = tz and not any(isinstance(each, datetime) for each in terms)
    if format != "envelope" and (unused_zone or time_unit or date_order) and not time_field:
        raise click.UsageError("--tz, --date-order and --time-unit are for a time. Name its field with --time-field.")
    if format != "csv" and (separator or header_line or columns):
        raise click.UsageError("--separator, --header-line and --columns are for CSV. Add --format csv.")
    pairs = {name: os.fsencode(value) for name, _, value in (each.partition("=") for each in headers)}
    times = Times(parse_zone(tz), time_unit, date_order)
    rules = Rules(key, key_field, time_field, id_field, pairs or None, times, separator, header_line, columns, format)
    reading = FORMATS[format or "lines"]
    with connect(url) as log:
        known = [each.name for each in log.topics()]
        producer = log.producer(topic, compression=compression)
        if topic not in known:
            say(f'Created topic "{topic}".{did_you_mean(topic, known)}')
        if file.isatty():
            say("Type one record per line, and Ctrl-D to end.")
        info = log.topic(topic)
        longest = reading.expansion * max(info.settings.max_record_size, 4096)  # the producer measures exactly
        source = Source(file, encoding, from_line, longest, _limit(info))
        with Bar("Appending", _size(file), wanted=not file.isatty()) as bar:
            load = Load(source, name, producer, info.settings.partitions, terms, bar)
            load.run(reading.entries(source, rules), with_ids=bool(id_field))
    result = Appended(topic, producer.stored - producer.duplicates, producer.duplicates)
    repeats = f" Left out {result.duplicates:,} whose id it already had." if result.duplicates else ""
    say(f'Appended {count_of(result.appended, "record")} to "{topic}".{repeats}')
    if id_field and producer.stored > info.settings.id_window:
        say(
            f'Topic "{topic}" remembers only its latest {info.settings.id_window:,} ids, so appending this input more '
            f"than once stores records twice. To remember more: logd topic set {topic} --id-window N"
        )
    if load.moved:
        say(
            f"{count_of(load.moved, 'record')} went to another partition. Each key's order is kept. "
            "For the same partitions and offsets, copy to a new topic that you have created with as many --partitions."
        )
    if as_json:
        show_json(result)


def _terms(priority: str | None, delay: str | None, expires: str | None, tz: str | None) -> Terms:
    try:
        terms = priority, parse_when("--delay", delay, tz), parse_when("--expires", expires, tz)
        terms_of(*terms)
    except Invalid as error:
        raise click.UsageError(str(error)) from None
    if isinstance(terms[2], datetime) and terms[2] <= datetime.now(UTC):
        raise click.UsageError(f"--expires {expires} has passed, so no job would run. Give a later time.")
    return terms


def _limit(topic: TopicInfo) -> str:
    return (
        f'topic "{topic.name}" takes records of at most {format_size(topic.settings.max_record_size)}. '
        f"To allow more, run: logd topic set {topic.name} --max-record-size SIZE"
    )


def _size(file: io.BufferedIOBase) -> int | None:
    """None for a pipe, whose end nobody knows."""
    try:
        status = os.fstat(file.fileno())
    except OSError:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None
