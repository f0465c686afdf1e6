"""What becomes of a partition's row when a member takes the partition, or begins a replay."""

from msgspec.structs import replace

from logd.protocol.operations import Lease, Opening, Row, Skip


def resumed(lease: Lease, row: Row | None, replay_id: int) -> Row:
    return _skipped(row or Row(lease.cursor.offset), lease.skip, replay_id)


def rewound(opening: Opening, row: Row | None) -> Row:
    cursor, offset = opening.cursor, _skipped(row or Row(opening.origin), opening.skip, 0).offset
    return Row(offset, cursor.offset, cursor.since, cursor.before) if cursor.offset < offset else Row(offset)


def _skipped(row: Row, skip: Skip | None, replay_id: int) -> Row:
    """A database that is behind a seek's start ignores it, since it would skip more than was agreed."""
    if skip is None:
        return row
    if replay_id and skip.replay_id == replay_id:
        return row.at(skip.end) if skip.start <= row.position < skip.end else row
    return replace(row, offset=skip.end) if skip.start <= row.offset < skip.end else row
