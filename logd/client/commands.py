"""The requests that manage topics and groups, as flows. Both clients make methods of them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any, Unpack, get_args

from logd.client.bundle import Key, to_bytes
from logd.client.options import GroupOptions, TopicOptions, refuse_unknown
from logd.client.session import Flow, Session
from logd.protocol import operations as op
from logd.protocol.errors import Invalid
from logd.protocol.names import check_name, topic_names
from logd.protocol.positions import Where, parse_position
from logd.protocol.results import DeadLetter, GroupInfo, Plan, RateLimit, TopicInfo, WhenFull
from logd.protocol.units import Size, parse_duration, parse_size, parse_zone

Places = str | DeadLetter | Iterable[str | tuple[int, int] | DeadLetter]  # text is "PARTITION:OFFSET"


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
    **settings: Unpack[GroupOptions],
) -> Flow[GroupInfo]:
    """Create a group at `start` of its topics. If it exists on those, with the given settings, this does nothing."""
    position = parse_position(start, datetime.now(UTC), parse_zone(tz))
    return session.ask(
        op.CreateGroup(
            check_name("group", name), topics=topic_names(topic), start=position, **_group_settings(settings)
        )
    )


def set_group(
    session: Session,
    name: str,
    *,
    topic: str | Sequence[str] | None = None,
    dry_run: bool = False,
    **settings: Unpack[GroupOptions],
) -> Flow[GroupInfo]:
    """Change the given settings. With `topic`, it starts new ones at their beginning, and forgets the others."""
    topics = None if topic is None else topic_names(topic)
    return session.ask(
        op.SetGroup(check_name("group", name), topics=topics, dry_run=dry_run, **_group_settings(settings))
    )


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


def dead_letters(
    session: Session,
    group: str,
    places: Places = (),
    *,
    key: Key | None = None,
    limit: int | None = None,
    after: int = 0,
) -> Flow[list[DeadLetter]]:
    """A work group's dead letters, by partition and age. To go on from one, give its id as `after`."""
    request = op.ListDead(
        check_name("group", group), None if key is None else to_bytes("key", key), _places(places), after
    )
    letters: list[DeadLetter] = []
    while (limit is None or len(letters) < limit) and (page := (yield from session.ask(request))):
        letters += page
        request.after = page[-1].id
    return letters[:limit]


def retry_dead(
    session: Session,
    group: str,
    places: Places = (),
    *,
    key: Key | None = None,
    all: bool = False,
    dry_run: bool = False,
) -> Flow[int]:
    """Make jobs of dead letters again, for this group only and with all their attempts. Returns how many."""
    return session.ask(op.EndDead(*_choice(group, places, key, all), retry=True, dry_run=dry_run))


def drop_dead(
    session: Session,
    group: str,
    places: Places = (),
    *,
    key: Key | None = None,
    all: bool = False,
    dry_run: bool = False,
) -> Flow[int]:
    """Delete dead letters. Returns how many."""
    return session.ask(op.EndDead(*_choice(group, places, key, all), dry_run=dry_run))


def set_limit(
    session: Session, tenant: str | None, *, records: int | None = None, bytes: Size | None = None
) -> Flow[RateLimit]:
    """Set what the clients with this name may append in a second. A rate that is left out has no limit.

    With None as the name, this is the default: each name that has no limit of its own gets that much.
    """
    return session.ask(op.SetLimit(tenant, records, None if bytes is None else parse_size(bytes)))


def delete_limit(session: Session, tenant: str | None) -> Flow[None]:
    """Delete a tenant's limit, so that the default applies to it. None deletes the default."""
    return session.ask(op.DeleteLimit(tenant))


def limits(session: Session) -> Flow[list[RateLimit]]:
    """Every rate limit, with the default first."""
    return session.ask(op.DescribeLimits())


def _choice(group: str, places: Places, key: Key | None, all: bool) -> tuple[str, bytes | None, list[tuple[int, int]]]:
    found = _places(places)
    if all == (bool(found) or key is not None):
        raise Invalid("Choose the dead letters in one way: by their places or a key, or with all=True.")
    return check_name("group", group), None if key is None else to_bytes("key", key), found


def _places(places: Places) -> list[tuple[int, int]]:
    found = []
    for each in [places] if isinstance(places, str | DeadLetter) else places:
        if isinstance(each, str):
            if not (match := re.fullmatch(r"([0-9]{1,5}):([0-9]{1,18})", each.strip())):
                raise Invalid(f"{each!r:.80} is not a dead letter's place. Write it as PARTITION:OFFSET, such as 0:42.")
            found.append((int(match[1]), int(match[2])))
        else:
            found.append((each.partition, each.offset) if isinstance(each, DeadLetter) else each)
    return found


def _group_settings(options: GroupOptions) -> dict[str, Any]:
    refuse_unknown(options, GroupOptions)
    settings: dict[str, Any] = dict(options)
    for name in settings.keys() & {"backoff", "timeout"}:
        settings[f"{name}_ms"] = parse_duration(settings.pop(name))
    if "max_age" in settings:
        settings["max_age_ms"] = _limit(settings.pop("max_age"), parse_duration)
    if settings.get("when_full", "wait") not in get_args(WhenFull):
        raise Invalid(f'when_full must be "reject", "wait" or "shed", not {settings["when_full"]!r:.80}.')
    if isinstance(where := settings.get("where"), Mapping):
        settings["where"] = [f"{field}={glob}" for field, glob in where.items()]
    elif isinstance(where, str):
        settings["where"] = [where]
    return settings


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
