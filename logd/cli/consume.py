"""`logd consume`."""

from collections.abc import Sequence

import click

from logd import Client, Conflict, GroupInfo, NotFound
from logd.cli import options
from logd.cli.asking import agreed
from logd.cli.connection import connect
from logd.cli.output import say
from logd.cli.printing import print_records
from logd.cli.values import GROUP, TOPIC
from logd.protocol.errors import did_you_mean
from logd.protocol.units import count_of


@click.command(
    epilog=options.examples(
        "logd consume movements --group reporting --max 2",
        "logd consume movements --group reporting --json > new.jsonl",
        "logd consume movements --group antifraud --follow",
    )
)
@click.argument("topic", type=TOPIC)
@click.option("--group", "-g", type=GROUP, required=True, help="The group. A new one starts at the beginning.")
@options.limit
@options.follow
@options.yes
@options.dry_run
@options.as_json
@options.url
def consume(
    topic: str, group: str, limit: int | None, follow: bool, yes: bool, dry_run: bool, as_json: bool, url: str | None
) -> None:
    """Print what a group has not seen, and store its offset.

    The offset covers only what has been written out. If a program has been reading as the group, this asks first,
    since that program would miss these records.
    """
    with connect(url) as log:
        known = find_group(log, group)
        losses = rivalry(known)
        if dry_run:
            due = _due(log, topic, known)
            say(f'Group "{group}" would get {count_of(due if limit is None else min(due, limit), "record")}.')
        if agreed(*losses, yes=yes, dry_run=dry_run):
            print_as_member(log, [topic], group, as_json, follow, limit)


def find_group(log: Client, name: str) -> GroupInfo | None:
    try:
        return log.group(name)
    except NotFound:
        return None


def rivalry(group: GroupInfo | None) -> list[str]:
    """What printing as this group would cost a program, if there is one."""
    if group and group.settings.work:
        topic = group.topics[0] if group.topics else "TOPIC"
        raise Conflict(
            f'Group "{group.name}" is a work group, whose records are jobs to run and not to print. '
            f"To run them: logd work {topic} --group {group.name} -- COMMAND\nTo look at the records: logd read {topic}"
        )
    if group and group.database:
        raise Conflict(
            f'Group "{group.name}" keeps its offsets in a database, so only its program can read as it. '
            "To look at the records, use: logd read"
        )
    if group is None or group.program is None:
        return []
    return [
        f'The program "{group.program}" has been reading as group "{group.name}", and will miss what is printed here.',
        "To look without moving the group, use: logd read",
    ]


def print_as_member(
    log: Client, topics: Sequence[str], group: str, as_json: bool, follow: bool = False, limit: int | None = None
) -> None:
    known = find_group(log, group)
    with log.consumer(topics, group=group, follow=follow, limit=limit) as records:
        if known is None:
            others = [each.name for each in log.groups() if each.name != group]
            say(f'Group "{group}" is new, and starts at the beginning.{did_you_mean(group, others)}')
        elif known.members:
            say(f'Group "{group}" has {count_of(len(known.members), "other member")}, so this gets only a share.')
        printed = print_records(records, as_json, follow)
    say(f'Group "{group}" consumed {count_of(printed, "record")}.')


def _due(log: Client, topic: str, group: GroupInfo | None) -> int:
    if group is None or topic not in group.topics:
        return log.topic(topic).records
    return sum(each.lag + each.replaying for each in group.partitions if each.topic == topic)
