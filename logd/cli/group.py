"""`logd group`."""

import click

from logd import GroupInfo
from logd.cli import options
from logd.cli.asking import agreed
from logd.cli.connection import connect
from logd.cli.output import as_text, say, show, show_json, table
from logd.cli.plans import moves_table, show_plan, time_range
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
        note=options.POSITIONS,
    )
)
@_name
@click.option("--topic", "topics", type=TOPIC, multiple=True, help="A topic that it reads. May be repeated.")
@click.option("--from", "start", type=POSITION, default="start", help="Where it begins. Default: start.")
@options.tz
@options.as_json
@options.url
def create(name: str, topics: tuple[str, ...], start: str, tz: str | None, as_json: bool, url: str | None) -> None:
    """Create a group. One that exists stays where it is."""
    if start != "start" and not topics:
        raise click.UsageError("--from is a position in a topic. Name it with --topic.")
    with connect(url) as log:
        existed = any(each.name == name for each in log.groups())
        info = log.create_group(name, topic=topics, start=start, tz=tz)
    say(f'Group "{name}" exists already, and stays where it is.' if existed else f'Created group "{name}".')
    _report(info, as_json)


@group.command("set", epilog=options.examples("logd group set reporting --topic movements --topic fees"))
@_name
@click.option("--topic", "topics", type=TOPIC, multiple=True, required=True, help="A topic. May be repeated.")
@options.yes
@options.dry_run
@options.as_json
@options.url
def change(name: str, topics: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool, url: str | None) -> None:
    """Put a group on exactly these topics.

    It starts a new topic at the beginning. This asks before it forgets the group's offsets in another.
    """
    with connect(url) as log:
        info, wanted = log.set_group(name, topic=topics, dry_run=True), sorted(set(topics))
        say(f"topics: {as_text(', '.join(info.topics))} -> {', '.join(wanted)}")
        losses = [f'Group "{name}" will lose its offsets in "{each}".' for each in info.topics if each not in wanted]
        if agreed(*losses, yes=yes, dry_run=dry_run):
            info = log.set_group(name, topic=wanted)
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
        rows = [(g.name, ",".join(g.topics), len(g.members), g.lag, g.replay.left if g.replay else 0) for g in groups]
        show(*table(["GROUP", "TOPICS", "MEMBERS", "LAG", "REPLAY LEFT"], rows))
    else:
        say("There are no groups. To start one, run: logd consume TOPIC --group NAME")


@group.command("show", epilog=options.examples("logd group show reporting"))
@_name
@options.as_json
@options.url
def show_one(name: str, as_json: bool, url: str | None) -> None:
    """Show a group's members, offsets and replay."""
    with connect(url) as log:
        info = log.group(name)
    if as_json:
        show_group_json(info)
        return
    members = ", ".join(f"{each.id} ({each.client})" for each in info.members)
    show(f"group: {name}", f"members: {members or 'none'}", f"lag: {count_of(info.lag, 'record')}")
    if info.database:
        show("offsets: kept in a database; those below are its members' last report")
    if info.program:
        show(f"last program: {info.program}")
    if replay := info.replay:
        left = f"{replay.left:,} of {count_of(replay.total, 'offset')} left {time_range(replay.since, replay.until)}"
        show(f"replay: {left.rstrip()}, started {as_text(replay.started)}")
    rows = [(p.topic, p.partition, p.offset, p.end, p.lag, p.replaying, p.member) for p in info.partitions]
    show("", *table(["TOPIC", "PARTITION", "OFFSET", "END", "LAG", "REPLAY LEFT", "MEMBER"], rows))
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
    """Delete a group and its offsets. The records stay."""
    with connect(url) as log:
        info = log.group(name)
        log.delete_group(name, dry_run=True)
        loss = f'Group "{name}" will be deleted with its offsets. A reader with that name would start over.'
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

    Running members follow at once. This asks before it skips records. A group that keeps its offsets in a database
    moves only forwards.
    """
    with connect(url) as log:
        plan = log.seek(name, to, topic=topic, partition=partition, tz=tz, dry_run=True)
        say(*moves_table(plan, "AGAIN"))
        if plan.since:
            say(f"Each partition restarts at its first record {time_range(plan.since, None)} on.")
        losses = [f'Group "{name}" will never receive {count_of(plan.skipped, "record")}.'] if plan.skipped else []
        if to.lower() != "available" and (info := log.group(name)).replay and not info.database:
            losses.append(f'The replay of group "{name}" will end in these partitions.')
        if agreed(*losses, yes=yes, dry_run=dry_run):
            # A time ago would have moved on while the person was thinking.
            plan = log.seek(name, plan.since or to, topic=topic, partition=partition)
            say(f'Moved group "{name}": {count_of(plan.again, "record")} again, {plan.skipped:,} skipped.')
    if as_json:
        show_plan(plan, dry_run)


def show_group_json(info: GroupInfo) -> None:
    show_json(info, lag=info.lag)


def _report(info: GroupInfo, as_json: bool) -> None:
    if as_json:
        show_group_json(info)
