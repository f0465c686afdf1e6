"""Describing a group, in words or as JSON."""

from collections.abc import Iterator
from typing import Any

import msgspec

from logd import GroupInfo
from logd.cli.group_settings import in_words
from logd.cli.output import as_text, excerpt, show_json, table, visible
from logd.cli.plans import time_range
from logd.cli.pressure import pressure_lines
from logd.protocol.results import JobsInfo, PoisonInfo, ProgressInfo
from logd.protocol.units import count_of


def groups_table(groups: list[GroupInfo]) -> list[str]:
    rows = [
        (
            each.name,
            _kind(each),
            ",".join(each.topics),
            len(each.members),
            each.lag,
            each.replay.left if each.replay else 0,
            each.jobs.dead if each.jobs else None,
        )
        for each in groups
    ]
    return table(["GROUP", "KIND", "TOPICS", "MEMBERS", "LAG", "REPLAY LEFT", "DEAD"], rows)


def describe(info: GroupInfo) -> Iterator[str]:
    yield f"group: {info.name}"
    yield f"kind: {_kind(info)}"
    yield from _settings(info)
    yield f"members: {', '.join(f'{each.id} ({each.client})' for each in info.members) or 'none'}"
    yield from _jobs(info.name, info.jobs) if info.jobs else [f"lag: {count_of(info.lag, 'record')}"]
    if info.database:
        yield "offsets: kept in a database; those below are its members' last report"
    if info.kafka:
        yield "protocol: Kafka's"
    if info.program:
        yield f"last program: {info.program}"
    if replay := info.replay:
        left = f"{replay.left:,} of {count_of(replay.total, 'offset')} left {time_range(replay.since, replay.until)}"
        yield f"replay: {left.rstrip()}, started {as_text(replay.started)}"
    yield ""
    yield from pressure_lines(info)
    yield ""
    rows = [(p.topic, p.partition, p.offset, p.end, p.lag, p.replaying, p.member) for p in info.partitions]
    if info.settings.work:
        headings = ["TOPIC", "PARTITION", "FIRST UNFINISHED", "END", "UNFINISHED", "REPLAY LEFT"]
        yield from table(headings, [row[:-1] for row in rows])
    else:
        yield from table(["TOPIC", "PARTITION", "OFFSET", "END", "LAG", "REPLAY LEFT", "MEMBER"], rows)
    for each in info.partitions:
        if each.poison:
            yield ""
            yield from _poison(info.name, each, each.poison)


def show_group_json(info: GroupInfo) -> None:
    show_json(info, lag=info.lag, jobs=info.jobs and jobs_json(info.jobs))


def _kind(info: GroupInfo) -> str:
    return "work" if info.settings.work else "stream"


def _settings(info: GroupInfo) -> list[str]:
    """Without those that have no effect."""
    words = {label: value for label, value in in_words(info.settings).items() if value != "none"}
    if not words.keys() & {"max backlog", "max age"}:
        del words["when full"]
    return [f"{label}: {value}" for label, value in words.items()]


def _jobs(group: str, jobs: JobsInfo) -> Iterator[str]:
    if jobs.capacity:
        yield f"capacity: {count_of(jobs.capacity, 'job')} at once"
    states = {"waiting": jobs.waiting, "running": jobs.running, "to retry": jobs.retrying, "delayed": jobs.delayed}
    yield f"jobs: {', '.join(f'{count:,} {state}' for state, count in states.items())}"
    yield f"dead letters: {jobs.dead:,}" + (f". See: logd dead list --group {group}" if jobs.dead else "")
    if jobs.last_error:
        yield f"last error: {visible(jobs.last_error)}"
    if jobs.stuck_key is not None:
        yield f'stuck key: "{excerpt(jobs.stuck_key, 200)}" has so many jobs behind it that other keys wait too'


def jobs_json(jobs: JobsInfo) -> dict[str, Any]:
    """The key is spelled as in the envelope."""
    fields = msgspec.structs.asdict(jobs)
    if (key := jobs.stuck_key) is not None:
        try:
            fields["stuck_key"] = key.decode()
        except UnicodeDecodeError:
            fields["stuck_key_base64"] = fields.pop("stuck_key")
    return fields


def _poison(group: str, place: ProgressInfo, poison: PoisonInfo) -> Iterator[str]:
    what = "record" if poison.count == 1 else f"batch of {poison.count:,} records"
    yield (
        f'The {what} at {place.partition}:{poison.offset} of "{place.topic}" has failed '
        f"{count_of(poison.times, 'time')} since {as_text(poison.since)}: {visible(poison.error)}"
    )
    partition = f"--partition {place.partition}"
    yield f"To see it: logd read {place.topic} {partition} --from {poison.offset} --max {poison.count}"
    if poison.count > 1:
        yield (
            "Any of them may be the cause, so a seek would skip good records too. "
            "Fix the program, or have it loop over single records and then look here again."
        )
    elif not poison.next:
        yield (
            "The group has not stored its offset past the records before it, so a seek would skip those too. "
            "Fix the program, or let it process them and then look here again."
        )
    else:
        yield f"To skip only it: logd group seek {group} --topic {place.topic} {partition} --to {poison.offset + 1}"
