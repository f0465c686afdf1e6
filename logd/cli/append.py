"""`logd append`."""

import io
import os
import stat
import sys

import click
from msgspec import Struct

from logd.cli import options
from logd.cli.connection import connect
from logd.cli.formats import FORMATS
from logd.cli.formats.entry import TIME_UNITS, Rules
from logd.cli.loading import Load
from logd.cli.output import say, show_json
from logd.cli.progress import Bar
from logd.cli.source import Source
from logd.cli.values import ENCODING, FIELD, HEADER, KEY, TOPIC
from logd.client.options import Compression
from logd.protocol.errors import did_you_mean
from logd.protocol.units import count_of, parse_zone
from segments.compression import CODECS


class Appended(Struct):
    topic: str
    appended: int
    duplicates: int


@click.command(
    epilog=options.examples(
        "logd append movements march.jsonl --key-field account --time-field at",
        "logd append movements march.jsonl --id-field id --header source=bank --compression zstd",
        "echo 'monthly fee' | logd append fees --key ana",
    )
)
@click.argument("topic", type=TOPIC)
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--key", type=KEY, metavar="KEY", help="One key for every record.")
@click.option("--key-field", type=FIELD, help="The JSON field with each record's key. A key's records stay in order.")
@click.option("--time-field", type=FIELD, help="The JSON field with each record's time, in ISO 8601. Default: now.")
@click.option("--time-unit", type=click.Choice(list(TIME_UNITS)), help="For times that are numbers, counted from 1970.")
@options.tz
@click.option("--id-field", type=FIELD, help="The JSON field with each record's id. A known id is not stored again.")
@click.option("--header", "headers", type=HEADER, multiple=True, help="A header for every record. May be repeated.")
@click.option("--compression", type=click.Choice(list(CODECS)), help="Compress the batches. Default: do not.")
@click.option("--format", type=click.Choice(list(FORMATS)), default="lines", help="Default: lines.")
@click.option("--encoding", type=ENCODING, default="utf-8", help="The input's encoding. Default: utf-8.")
@click.option("--from-line", type=click.IntRange(1), default=1, metavar="N", help="Leave out the lines before N.")
@options.as_json
@options.url
def append(
    topic: str,
    file: io.BufferedIOBase,
    key: bytes | None,
    key_field: str | None,
    time_field: str | None,
    time_unit: str | None,
    tz: str | None,
    id_field: str | None,
    headers: tuple[str, ...],
    compression: Compression | None,
    format: str,
    encoding: str,
    from_line: int,
    as_json: bool,
    url: str | None,
) -> None:
    """Store each line of FILE, or of standard input, as a record.

    Blank lines are left out, and the topic is created if need be. A bad line stops the command, which then says what
    is stored and how to go on.
    """
    if key is not None and key_field:
        raise click.UsageError("Choose --key, for one key, or --key-field, for each line's own.")
    if not FORMATS[format].has_fields and (key is not None or key_field or time_field or id_field):
        raise click.UsageError(f"--format {format} takes no --key, --key-field, --time-field or --id-field.")
    if FORMATS[format].has_fields and (tz or time_unit) and not time_field:
        raise click.UsageError("--tz and --time-unit say how to read a time. Name its field with --time-field.")
    pairs = {name: os.fsencode(value) for name, _, value in (each.partition("=") for each in headers)}
    rules = Rules(key, key_field, time_field, id_field, pairs or None, parse_zone(tz), time_unit)
    name = "standard input" if file is getattr(sys.stdin, "buffer", None) else getattr(file, "name", "the input")
    with connect(url) as log:
        known = [each.name for each in log.topics()]
        producer = log.producer(topic, compression=compression)
        if topic not in known:
            say(f'Created topic "{topic}".{did_you_mean(topic, known)}')
        if file.isatty():
            say("Type one record per line, and Ctrl-D to end.")
        with Bar("Appending", _size(file), wanted=not file.isatty()) as bar:
            Load(Source(file, encoding, from_line), name, producer, log.topic(topic), bar).run(FORMATS[format], rules)
    result = Appended(topic, producer.stored - producer.duplicates, producer.duplicates)
    repeats = f" Left out {result.duplicates:,} whose id it already had." if result.duplicates else ""
    say(f'Appended {count_of(result.appended, "record")} to "{topic}".{repeats}')
    if as_json:
        show_json(result)


def _size(file: io.BufferedIOBase) -> int | None:
    """None for a pipe, whose end nobody knows."""
    try:
        status = os.fstat(file.fileno())
    except OSError:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None
