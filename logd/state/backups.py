"""What a backup asks of the broker, which keeps nothing for it and holds nothing back."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from logd.protocol import backups as op
from logd.state.lineage import names
from logd.state.shard import Context
from segments.copies.image import listing
from segments.tailed import TailedFile


def capture(context: Context, request: op.Capture) -> op.Point:
    state, topics = context.shard.state, context.shard.store.topics
    known = names(state)
    ends = {id: {number: each.end for number, each in topics.get(id, {}).items() if each.end} for id in known}
    partitions = msgspec.msgpack.encode(listing(each for parts in topics.values() for each in parts.values()))
    return op.Point(op.Mark(state.id, context.now, ends), state.ancestry, known, partitions, context.shard.capture())


def copy(context: Context, request: op.Copy) -> bytes | None:
    partition = context.shard.store.topics.get(request.topic_id, {}).get(request.partition)
    segments = partition.segments if partition and request.log == context.shard.state.id else []
    name = request.base, request.generation
    if (file := next((each.file for each in segments if (each.base, each.generation) == name), None)) is None:
        return None
    return context.promptly("copy", partial(_read, file, request))


def _read(file: TailedFile, request: op.Copy, wait: bool) -> bytes | None:
    data = file.read(request.position, request.size, wait)
    return None if file.removed else data


HANDLERS: dict[type, Callable[[Context, Any], object]] = {op.Capture: capture, op.Copy: copy}
