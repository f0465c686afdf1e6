"""Which handler serves which operation."""

from collections.abc import Callable
from typing import Any, get_type_hints

from logd.state import appends, groups, members, moves, reads, topics
from logd.state.shard import Context

Handler = Callable[[Context, Any], object]

_ALL: list[Handler] = [
    appends.append,
    reads.locate,
    reads.fetch,
    topics.open_topic,
    topics.create_topic,
    topics.set_topic,
    topics.delete_topic,
    topics.describe_topics,
    groups.create_group,
    groups.set_group,
    groups.delete_group,
    groups.describe_groups,
    members.join,
    members.heartbeat,
    members.commit,
    members.leave,
    moves.seek,
    moves.replay,
    moves.cancel_replay,
]

HANDLERS: dict[type, Handler] = {get_type_hints(handler)["request"]: handler for handler in _ALL}
