"""`logd group`."""

from collections.abc import Iterator
from typing import Any

import click

from logd import GroupInfo, Plan
from logd.cli import group_settings, options
from logd.cli.asking import agreed
from logd.cli.connection import connect
from logd.cli.group_facts import describe, groups_table, show_group_json
from logd.cli.output import as_text, say, show
from logd.cli.plans import moves_table, reruns, show_plan, time_range
from logd.cli.values import GROUP, POSITION, TOPIC
from logd.protocol.units import count_of

_name = click.argument("name", type=GROUP)


@click.group(epilog=options.examples("logd group list", "logd group show reporting"))
def group() -> None:
    """Create, inspect, move and delete groups."""


@group.command(
    epilog=options.examples(
        "logd group create audit --topic movements",
        "logd group create alerts --topic movements --from end",
        "logd group create mailers --topic movements --work --attempts 5 --timeout 30s --where 'key=a*'",
        note=options.POSITIONS,
    )
)
@_name
@click.option("--topic", "topics", type=TOPIC, multiple=True, help="A topic that it reads. May be repeated.")
@click.option("--from", "start", type=POSITION, default="start", help="Where it begins. Default: start.")
@options.tz
@group_settings.options
@options.as_json
@options.url
def create(
    name: str, topics: tuple[str, ...], start: str, tz: str | None, as_json: bool, url: str | None, **settings: Any
) -> None:
    """Create a stream group, or with --work a work group. One that exists stays where it is."""
    given = group_settings.given(settings)
    if start != "start" and not topics:
        raise click.UsageError("--from is a position in a topic. Name it with --topic.")
    with connect(url) as log:
        existed = any(each.name == name for each in log.groups())
        info = log.create_group(name, topic=topics, start=start, tz=tz, **given)
    say(f'Group "{name}" exists already, and stays where it is.' if existed else f'Created group "{name}".')
    _report(info, as_json)


@group.command(
    "set",
    epilog=options.examples(
        "logd group set reporting --topic movements --topic fees",
        "logd group set senders --attempts 3 --backoff 1m --max-backlog 10000 --when-full shed",
        "logd group set senders --where header.region=eu --yes",
        "logd group set senders --where none --max-backlog none",
    ),
)
@_name
@click.option("--topic", "topics", type=TOPIC, multiple=True, help="Put it on exactly these topics. May be repeated.")
@group_settings.options
@options.yes
@options.dry_run
@options.as_json
@options.url
def change(
    name: str, topics: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool, url: str | None, **settings: Any
) -> None:
    """Change a group's settings or topics.

    It starts a new topic at the beginning. This asks before it narrows --where, or leaves a topic and so loses its
    offsets, jobs and dead letters there.
    """
    if not (given := group_settings.given(settings)) and not topics:
        raise click.UsageError("Name a setting to change, such as --attempts 5 or --topic NAME.")
    chosen = sorted(set(topics)) or None
    with connect(url) as log:
        info = log.group(name)
        wanted = log.set_group(name, topic=chosen, dry_run=True, **given).settings
        before, after = group_settings.in_words(info.settings), group_settings.in_words(wanted)
        changes = [f"{label}: {before[label]} -> {after[label]}" for label in after if label.replace(" ", "_") in given]
        if chosen:
            changes.insert(0, f"topics: {as_text(', '.join(info.topics))} -> {', '.join(chosen)}")
        say(*changes or ["That changes nothing."])
        if agreed(*group_settings.consequences(info, chosen or info.topics, wanted), yes=yes, dry_run=dry_run):
            info = log.set_group(name, topic=chosen, **given)
    _report(info, as_json)


@group.command("list", epilog=options.examples("logd group list", "logd group list --json"))
@options.as_json
@options.url
def list_all(as_json: bool, url: str | None) -> None:
    """List the groups, with how far behind each is."""
    with connect(url) as log:
        groups = log.groups()
    if as_json:
        for info in groups:
            show_group_json(info)
    elif groups:
        show(*groups_table(groups))
    else:
        say("There are no groups. To start one, run: logd consume TOPIC --group NAME")


@group.command("show", epilog=options.examples("logd group show reporting"))
@_name
@options.as_json
@options.url
def show_one(name: str, as_json: bool, url: str | None) -> None:
    """Show a group's settings, members, offsets or jobs, replay, and the records that it fails on."""
    with connect(url) as log:
        info = log.group(name)
    if as_json:
        show_group_json(info)
        return
    show(*describe(info))
    if gone := sum(each.gone for each in info.partitions):
        say(
            f"Retention has deleted {count_of(gone, 'record')} that the group had not seen. "
            f"To go on with what is left: logd group seek {name} --to available"
        )


@group.command(epilog=options.examples("logd group delete reporting --dry-run", "logd group delete reporting --yes"))
@_name
@options.yes
@options.dry_run
@options.as_json
@options.url
def delete(name: str, yes: bool, dry_run: bool, as_json: bool, url: str | None) -> None:
    """Delete a group with its offsets, or its jobs and dead letters. The records stay."""
    with connect(url) as log:
        info = log.group(name)
        log.delete_group(name, dry_run=True)
        held, member = group_settings.holdings(info), "worker" if info.settings.work else "reader"
        loss = f'Group "{name}" will be deleted with {held}. A {member} with that name would start over.'
        if info.database:
            loss += " The rows in its database stay, so that reader would write them twice."
        if agreed(loss, yes=yes, dry_run=dry_run):
            log.delete_group(name)
            say(f'Deleted group "{name}".')
    _report(info, as_json)


@group.command(
    epilog=options.examples(
        "logd group seek reporting --to 2027-03-15 --dry-run",
        "logd group seek reporting --topic movements --partition 0 --to start",
        "logd group seek reporting --to end --yes",
        "logd group seek reporting --to available",
        note=f'{options.POSITIONS} "available" passes only what retention or damage has taken.',
    )
)
@_name
@click.option("--to", type=POSITION, required=True, help="Where the group goes on from.")
@options.tz
@click.option("--topic", type=TOPIC, help="Only this one of the group's topics.")
@options.partition
@options.yes
@options.dry_run
@options.as_json
@options.url
def seek(
    name: str,
    to: str,
    tz: str | None,
    topic: str | None,
    partition: int | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
    url: str | None,
) -> None:
    """Move a group anywhere, forwards too.

    Running members follow at once. This asks before it skips records or runs jobs again. A group that keeps its
    offsets in a database moves only forwards.
    """
    with connect(url) as log:
        plan = log.seek(name, to, topic=topic, partition=partition, tz=tz, dry_run=True)
        say(*moves_table(plan, "AGAIN"))
        if plan.since:
            say(f"Each partition restarts at its first record {time_range(plan.since, None)} on.")
        if agreed(*_seek_losses(log.group(name), plan, to), yes=yes, dry_run=dry_run):
            # A time ago would have moved on while the person was thinking.
            plan = log.seek(name, plan.since or to, topic=topic, partition=partition)
            say(f'Moved group "{name}": {count_of(plan.again, "record")} again, {plan.skipped:,} skipped.')
    if as_json:
        show_plan(plan, dry_run)


def _seek_losses(info: GroupInfo, plan: Plan, to: str) -> Iterator[str]:
    if info.settings.work:
        yield from reruns(plan)
    if plan.skipped:
        verb, noun = ("run", "job") if info.settings.work else ("receive", "record")
        yield f'Group "{info.name}" will never {verb} {count_of(plan.skipped, noun)}.'
    past_poison = {(p.topic, p.partition, p.poison.offset + 1) for p in info.partitions if p.poison}
    skips_poison = to.isdecimal() and all((move.topic, move.partition, int(to)) in past_poison for move in plan.moves)
    if info.replay and not (info.database or info.settings.work or skips_poison or to.lower() == "available"):
        yield f'The replay of group "{info.name}" will end in these partitions.'


def _report(info: GroupInfo, as_json: bool) -> None:
    if as_json:
        show_group_json(info)
