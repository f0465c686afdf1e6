"""`logd read`."""

from datetime import UTC, datetime

import click

from logd.cli import options
from logd.cli.connection import connect
from logd.cli.output import say
from logd.cli.plans import time_range
from logd.cli.printing import print_records
from logd.cli.values import KEY, POSITION, TOPIC
from logd.protocol.positions import parse_position
from logd.protocol.units import parse_zone
from segments.record import to_datetime


@click.command(
    epilog=options.examples(
        "logd read movements --key ana",
        "logd read movements --from 2027-03-01 --until 2027-04-01 --tz Europe/Madrid",
        "logd read movements --from -10 --follow",
        "logd read movements --json | logd append copy --format envelope",
        note=options.POSITIONS,
    )
)
@click.argument("topic", type=TOPIC)
@click.option("--from", "start", type=POSITION, default="start", help="Where to begin. Default: start.")
@click.option("--until", type=POSITION, help="Where to stop, exclusive. Default: the present end.")
@options.tz
@click.option("--key", type=KEY, metavar="KEY", help="Only the records with this key.")
@options.partition
@options.limit
@options.follow
@options.as_json
@options.url
def read(
    topic: str,
    start: str,
    until: str | None,
    tz: str | None,
    key: bytes | None,
    partition: int | None,
    limit: int | None,
    follow: bool,
    as_json: bool,
    url: str | None,
) -> None:
    """Print a topic's values, one per line. No group moves."""
    with (
        connect(url) as log,
        log.read(
            topic, start=start, until=until, tz=tz, key=key, partition=partition, limit=limit, follow=follow
        ) as records,
    ):
        if times := time_range(_instant(start, tz), _instant(until, tz)):
            say(f"Reading the records {times}.")
        print_records(records, as_json, follow)


def _instant(where: str | None, tz: str | None) -> datetime | None:
    position = parse_position(where or "end", datetime.now(UTC), parse_zone(tz))
    return to_datetime(position.value) if position.kind == "time" else None
