"""The requests that manage topics and groups, as flows. Both clients make methods of them."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any, Unpack

from logd.client.options import TopicOptions, refuse_unknown
from logd.client.session import Flow, Session
from logd.protocol import operations as op
from logd.protocol.names import check_name, topic_names
from logd.protocol.positions import Where, parse_position
from logd.protocol.results import GroupInfo, Plan, TopicInfo
from logd.protocol.units import parse_duration, parse_size, parse_zone


def create_topic(session: Session, name: str, **settings: Unpack[TopicOptions]) -> Flow[TopicInfo]:
    """Create a topic. If it exists with the given settings this does nothing; with others it is an error."""
    return session.ask(op.CreateTopic(check_name("topic", name), **_settings(settings)))


def set_topic(
    session: Session, name: str, *, dry_run: bool = False, **settings: Unpack[TopicOptions]
) -> Flow[TopicInfo]:
    """Change the given settings of a topic. A retention of None or "forever" removes that limit."""
    return session.ask(op.SetTopic(check_name("topic", name), dry_run=dry_run, **_settings(settings)))


def delete_topic(session: Session, name: str) -> Flow[None]:
    """Delete a topic, its records and every group's progress on it."""
    return session.ask(op.DeleteTopic(check_name("topic", name)))


def topic(session: Session, name: str) -> Flow[TopicInfo]:
    """A topic's settings, partitions and groups."""
    return (yield from session.ask(op.DescribeTopics(check_name("topic", name))))[0]


def topics(session: Session) -> Flow[list[TopicInfo]]:
    """Every topic, by name."""
    return session.ask(op.DescribeTopics())


def create_group(
    session: Session,
    name: str,
    *,
    topic: str | Sequence[str] = (),
    start: Where = "start",
    tz: str | tzinfo | None = None,
) -> Flow[GroupInfo]:
    """Create a group at `start` of one or more topics. If it exists on those topics, this does nothing."""
    position = parse_position(start, datetime.now(UTC), parse_zone(tz))
    return session.ask(op.CreateGroup(check_name("group", name), topic_names(topic), position))


def set_group(session: Session, name: str, *, topic: str | Sequence[str], dry_run: bool = False) -> Flow[GroupInfo]:
    """Put a group on exactly these topics. It starts new ones at their beginning, and forgets the others."""
    return session.ask(op.SetGroup(check_name("group", name), topic_names(topic), dry_run))


def delete_group(session: Session, name: str, *, dry_run: bool = False) -> Flow[None]:
    """Delete a group that has no members."""
    return session.ask(op.DeleteGroup(check_name("group", name), dry_run))


def group(session: Session, name: str) -> Flow[GroupInfo]:
    """A group's members, offsets, lag and replay."""
    return (yield from session.ask(op.DescribeGroups(check_name("group", name))))[0]


def groups(session: Session) -> Flow[list[GroupInfo]]:
    """Every group, by name."""
    return session.ask(op.DescribeGroups())


def seek(
    session: Session,
    group: str,
    to: Where,
    *,
    topic: str | None = None,
    partition: int | None = None,
    tz: str | tzinfo | None = None,
    dry_run: bool = False,
) -> Flow[Plan]:
    """Move a group anywhere, forwards too. Running members follow at once."""
    position = parse_position(to, datetime.now(UTC), parse_zone(tz))
    return session.ask(op.Seek(check_name("group", group), position, topic, partition, dry_run))


def replay(
    session: Session,
    group: str,
    start: Where,
    until: Where | None = None,
    *,
    topic: str | None = None,
    partition: int | None = None,
    tz: str | tzinfo | None = None,
    dry_run: bool = False,
) -> Flow[Plan]:
    """Have a group receive again what it has processed from `start` up to `until`, then go on from where it was."""
    now, zone = datetime.now(UTC), parse_zone(tz)
    first, last = parse_position(start, now, zone), None if until is None else parse_position(until, now, zone)
    return session.ask(op.Replay(check_name("group", group), first, last, topic, partition, dry_run))


def cancel_replay(session: Session, group: str) -> Flow[GroupInfo]:
    """End a group's replay, so that it goes on from where it was."""
    return session.ask(op.CancelReplay(check_name("group", group)))


def _settings(options: TopicOptions) -> dict[str, Any]:
    refuse_unknown(options, TopicOptions)
    settings: dict[str, Any] = dict(options)
    for name in settings.keys() & {"segment_size", "max_record_size"}:
        settings[name] = parse_size(settings[name])
    if "retention" in settings:
        settings["retention_ms"] = _limit(settings.pop("retention"), parse_duration)
    if "tombstone_retention" in settings:
        settings["tombstone_retention_ms"] = parse_duration(settings.pop("tombstone_retention"))
    if "retention_size" in settings:
        settings["retention_size"] = _limit(settings["retention_size"], parse_size)
    return settings


def _limit(value: Any, parse: Callable[[Any], int]) -> int | None:
    return None if value is None or str(value).lower() == "forever" else parse(value)
