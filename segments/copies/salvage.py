"""Taking segments into an image from their files alone, where the snapshot or the journal no longer tells of them."""

import re
from collections import defaultdict

from segments import index
from segments.copies.image import Image, Place
from segments.disk import Disk
from segments.header import SIZE
from segments.index import Block
from segments.partition import Partition, Start
from segments.segment import FOLDER, Segment, Summary
from segments.span import EARLIEST, LATEST
from segments.stored import PREFIX

_NAME = re.compile(r"([0-9a-f]{32})-(\d{1,9})-(00\d{18})(?:\.r(\d{1,9}))?\.log")


def files(disk: Disk) -> dict[Place, dict[str, Summary]]:
    """Each partition's segment files, with what their names say."""
    found: dict[Place, dict[str, Summary]] = defaultdict(dict)
    for match in filter(None, map(_NAME.fullmatch, sorted(disk.names(FOLDER)))):
        found[match[1], int(match[2])][f"{FOLDER}/{match[0]}"] = Summary.empty(int(match[3]), 0, 0, int(match[4] or 0))
    return found


def salvage(image: Image, partition: Partition, named: dict[str, Summary]) -> None:
    """Use each file that has offsets which the partition otherwise lacks. An original goes before its rewritten copy,
    which may be unfinished.
    """
    disk = image.disk
    kept = [each for each in partition.segments if each.last.position > PREFIX]  # the others are mere holes
    sizes, chosen, start = {each.file.name: each.file.size for each in kept}, kept, partition.start.offset
    for name, summary in sorted(named.items(), key=lambda file: file[1].generation):
        size = (disk.size(name) or 0) - SIZE
        if size <= sizes.get(name, 0) or not (new := _measure(partition, summary, size)) or new.last.end <= start:
            continue
        _carry_on(new, chosen)
        old = [each for each in chosen if each.base < new.last.end and new.base < each.last.end]
        held = sum(each.last.end - max(each.base, new.base) for each in old if _is_there(each))
        if held < new.last.end - new.base and all(each.last.end <= new.last.end for each in old):
            if any(each.base < new.base for each in old):  # a copy leaves out what retention has deleted
                start = new.base
            chosen = [each for each in chosen if each not in old and each.last.end > start] + [new]
    if chosen is not kept:
        _lay_out(image, partition, sorted(chosen, key=lambda segment: segment.base), start)


def _carry_on(new: Segment, chosen: list[Segment]) -> None:
    """The journal may have more of a rewritten file's last batches than were written out to it."""
    for segment in chosen:
        if new.generation > segment.generation and segment.base < new.last.end < segment.last.end:
            for head in segment.heads(0):
                if head.first == new.last.end:
                    new.append(segment.file.read(head.position, head.size))


def _is_there(segment: Segment) -> bool:
    return not segment.file.written or segment.file.disk.size(segment.file.name) is not None


def _measure(partition: Partition, named: Summary, size: int) -> Segment | None:
    """The segment up to its last intact batch, if it has one."""
    unbounded = named._replace(last=Block(LATEST, size, 0).fields())
    segment = Segment(partition.disk, partition.topic, partition.number, unbounded)
    last, opened, low, high = Block(named.base, 0, 0), None, LATEST, EARLIEST
    for head in segment.heads(0):
        if head.position != last.position:  # damage, which may have held any time up to its arrival
            last, low, high = last.with_any_time(), min(low, 0), max(high, head.arrival)
        last, _ = index.extend(last, head, 0)
        opened, low, high = head.arrival if opened is None else opened, min(low, head.low), max(high, head.high)
    if opened is None:
        return None
    summary = Summary(named.base, 0, opened, last.fields(), low, high, named.generation)
    return Segment(partition.disk, partition.topic, partition.number, summary)


def _lay_out(image: Image, partition: Partition, segments: list[Segment], start: int) -> None:
    """Make these the partition's segments, with holes between them and up to its end."""
    first, end, old = segments[0], partition.end, partition.start
    if not partition.segments:
        start = first.base
    if partition.segments and partition.segments[0].file.name == first.file.name and start == old.offset:
        origin = partition.segments[0].origin
    else:
        origin = old.position
        partition.start = Start(start, origin, old.arrival, old.deleted_high)
    partition.segments, partition.end = [], min(start, first.base)
    for segment in segments:
        if segment.base > partition.end:
            image.lose(partition, segment.base)
        if partition.segments:
            origin = partition.start.position + partition.size
        segment.origin, partition.end = origin, segment.last.end
        partition.segments.append(segment)
    if end > partition.end:
        image.lose(partition, end)
