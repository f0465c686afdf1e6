"""Telling what a seek or a replay does."""

from datetime import datetime

from logd import Plan
from logd.cli.output import as_text, show_json, table
from logd.protocol.units import count_of


def time_range(since: datetime | None, until: datetime | None) -> str:
    """Empty if neither end is a time."""
    return " ".join(f"{word} {as_text(time)}" for word, time in (("from", since), ("until", until)) if time)


def moves_table(plan: Plan, again: str) -> list[str]:
    """A line for each partition. `again` heads the count of records that the group is to receive."""
    headings = ["TOPIC", "PARTITION", "WAS AT", "RESTARTS AT", "TIME", again, "SKIPPED"]
    rows = [(m.topic, m.partition, m.was, m.to, m.time, m.again, m.skipped) for m in plan.moves]
    width = len(headings) if plan.skipped else -1
    lines = table(headings[:width], [row[:width] for row in rows])
    if plan.gone:
        lines.append(f"Retention has deleted {count_of(plan.gone, 'record')}, which cannot be delivered.")
    if unseen := sum(max(min(m.gone, m.to) - m.was, 0) for m in plan.moves if m.was is not None):
        lines.append(f"The group had never seen {unseen:,} of them, and goes on after them.")
    return lines


def reruns(plan: Plan) -> list[str]:
    """What needs consent when the group is a work group."""
    jobs = f"{count_of(plan.again, 'finished job')} {time_range(plan.since, plan.until)}".rstrip()
    return [f'Group "{plan.group}" will run {jobs} again, with whatever effects they have.'] if plan.again else []


def show_plan(plan: Plan, dry_run: bool) -> None:
    show_json(plan, again=plan.again, skipped=plan.skipped, gone=plan.gone, dry_run=dry_run)
