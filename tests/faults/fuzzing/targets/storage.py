"""The files of a data folder and of a backup. Checksums are made to fit, so that what is behind them is reached."""

from functools import cache
from typing import Annotated, Any

from crc32c import crc32c
from msgspec import DecodeError, Meta, Raw
from msgspec.msgpack import decode, encode

from logd.offline.saved import Saved
from logd.state.shard import Shard
from segments import journal as journals
from segments import search, snapshot, stored
from segments.batch import Builder, check
from segments.copies import manifest
from segments.copies.image import Flaw, Image
from segments.copies.inspection import Inspection
from segments.copies.scan import Scan
from segments.disk import SECTOR
from segments.errors import Damaged, Invalid, Unusable
from segments.forms import understanding
from segments.header import SIZE, header
from segments.index import ENTRY
from segments.partition import Partition, Start
from segments.simulated import SimulatedDisk
from segments.span import Span
from tests.faults.fuzzing.target import Refusal, attempt, target
from tests.faults.fuzzing.targets.batches import sample
from tests.faults.fuzzing.targets.native import HOSTILE, Speaker
from tests.faults.fuzzing.targets.stories import stories
from tests.faults.fuzzing.targets.world import NOW, RESTART, World, prepared

Place = Annotated[int, Meta(ge=0, le=2**18)]
Fields = Annotated[list[Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]], Meta(min_length=6, max_length=6)]


def _read(partition, since=NOW):
    """Everything that a reader is given or told, and where a time is found."""
    if any(each.last.position > 2**24 for each in partition.segments):
        return None  # searching gigabytes of a missing file for a batch is slow, though it ends
    got, offset = [], partition.start.offset
    while offset < partition.end:
        try:
            data, following = partition.read(Span(offset), 100)
            got.append(data)
        except Damaged as damage:
            got.append((damage.first, following := damage.end))
        assert following > offset, "A reader makes no progress."
        offset = following
    span = Span(partition.start.offset, partition.end, since)
    return got, attempt((Damaged, Invalid), search.first, partition, span)


@cache
def _written():
    """A segment with two entries in its index, and where each of its batches is."""
    disk, large = SimulatedDisk(), Builder()
    disk.make_folder(".")
    disk.make_folder("partitions")
    large.add(None, bytes(70_000), b"", NOW)
    partition, places = Partition(disk, "0" * 32, 0, Start(), []), []
    for number, batch in enumerate(
        [sample(), sample(4), large.finish(), sample(), large.finish(), sample(time=NOW + 9)]
    ):
        stamped = stored.stamp(check(batch)[0], partition.end, NOW + number, partition.seed)
        places.append((partition.size, len(stamped)))
        segment = partition.append(stamped, roll=not number)
    for file in segment.file, segment.index_file:
        file.write_out(file.size)
    return disk, segment, places


def _edits():
    _, segment, places = _written()
    for at, _ in places:
        for reseal in False, True:
            yield [(at, segment.file.read(at, 120))], reseal, [], 2**18, 5000
    entries = [[int.from_bytes(segment.index_file.read(at + n * 8, 8)) for n in range(6)] for at in (0, ENTRY)]
    yield [], False, entries, 2**18, 70_000
    yield [(100, stored.FILLER * 200), (500, stored.MARKER * 9)], False, [], 100_000, 5000


@target(_edits, cost=3)
def segment(edits: list[tuple[Place, bytes]], reseal: bool, index: list[Fields], cut: Place, piece: Place):
    """Stored batches and their index, by a reader and by the scan that verifies them."""
    disk, original, places = _written()
    disk, data = disk.after_kill(), bytearray(original.file.read(0, original.file.size))
    for at, edit in edits:
        data[at : at + len(edit)] = edit
    for at, size in places if reseal else ():
        size = stored.claimed_size(bytes(data[at : at + 200]), 0) or size
        data[at : at + 4] = crc32c(data[at + 4 : at + size], original.seed).to_bytes(4)
    disk.remove(original.file.name)
    disk.write(original.file.name, 0, header("segment", "0" * 32) + data[:cut])
    for number, fields in enumerate(index):
        entry = b"".join(each.to_bytes(8, signed=True) for each in fields)
        disk.write(
            original.index_file.name, SIZE + number * ENTRY, entry + crc32c(entry, original.index_seed).to_bytes(4)
        )
    partition = Partition(disk, "0" * 32, 0, Start(), [original.summary()])
    (got, found), file, scan = _read(partition, NOW + 9), partition.segments[0].file, Scan(partition.segments[0])
    heads = [head for at in range(0, file.size, piece + 999) for head in scan.feed(file.read(at, piece + 999))]
    data, written = file.read(0, file.size), [(at, original.file.read(at, size)) for at, size in places]
    moved = any({data.find(batch), data.rfind(batch)} - {-1, at} for at, batch in written)
    if not (reseal or index or moved):  # then exactly the untouched batches are served, and the rest reported
        kept = {at: batch[stored.PREFIX :] for at, batch in written if data.startswith(batch, at)}
        assert b"".join(each for each in got if isinstance(each, bytes)) == b"".join(kept.values())
        assert [each.position for each in heads] == list(kept)
        assert [each for each in got if isinstance(each, tuple)] == [(each.first, each.end) for each in scan.holes]
    return [each if isinstance(each, tuple) else crc32c(each) for each in got], found, scan.holes


def _opened(tree):
    """Bytes that hold msgpack of their own are spelled {"packed": ...}, so that the search can go inside them."""
    if isinstance(tree, bytes) and tree[:1] >= b"\x80":
        inner = attempt((DecodeError, UnicodeDecodeError), decode, tree)
        return {"packed": inner} if isinstance(inner, dict | list) else tree
    return [_opened(each) for each in tree] if isinstance(tree, list | tuple) else tree


def _closed(tree):
    if isinstance(tree, dict) and "packed" in tree:
        return encode(tree["packed"])
    return [_closed(each) for each in tree] if isinstance(tree, list) else tree


def _body(tree):
    return encode(Raw(tree) if isinstance(tree, bytes) else _closed(tree))


def _publish(disk, kind, tree):
    body = _body(tree)
    for name in snapshot.copies_of(kind):
        disk.remove(name)
        disk.write(name, 0, header(kind) + crc32c(body).to_bytes(4) + body)


def _verify(disk):
    """As `logd verify` opens a folder."""
    with understanding("The folder"):
        return Inspection(disk, Saved())


def _recover(disk):
    """A folder that opens must be readable, and must open again."""
    verified = attempt(Unusable, _verify, disk.after_kill())
    shard = attempt(Unusable, Shard, disk)
    if isinstance(shard, Refusal):
        return shard.kind, isinstance(verified, Refusal)
    assert Shard(disk.after_kill()).capture() == shard.capture()
    return shard.capture(), [_read(each) for parts in shard.store.topics.values() for each in parts.values()]


@cache
def _lives():
    """The journal's frames after each story, and the snapshot that recovering them gives."""
    lives = []
    for story in stories():
        world = World(Speaker(), kafka=False)
        disk = world.shard.store.disk
        world.live([step for step in story if step is not RESTART])
        frames = [_opened(decode(each)) for each in journals.recover(disk, snapshot.load(disk).turn)]
        lives.append((frames, _opened(decode(world.shard.store.disk.read(snapshot.COPIES[0], SIZE + 4, 2**20)))))
    return lives


def _frames():
    yield from ((frames, []) for frames, _ in _lives() if frames)
    yield from (([each], []) for each in HOSTILE)
    yield [[], [], []], [(16, b"\xff\xff\xff\xff"), (SECTOR + 8, bytes(8))]


@target(_frames, cost=5)
def journal(frames: list[Any], edits: list[tuple[Place, bytes]]):
    disk, position = prepared(), SECTOR
    turn = snapshot.load(disk).turn
    for sequence, body in enumerate(map(_body, frames), turn.sequence):
        fields = journals.FIELDS.pack(turn.salt, sequence, len(body))
        disk.write(turn.name, position, fields + crc32c(body, crc32c(fields)).to_bytes(4) + body)
        position += journals.padded(len(body))
    for at, edit in edits:
        disk.write(turn.name, SECTOR + at, edit)
    return _recover(disk)


@target(lambda: [(each,) for each in [*[saved for _, saved in _lives()[::3]], *HOSTILE]], cost=5)
def snapshots(content: Any):
    disk = prepared()
    _publish(disk, snapshot.KIND, content)
    return _recover(disk)


def _manifests():
    saved, flaw = snapshot.load(prepared()), Flaw("partitions/a", "is damaged", False, ("0" * 32, 0), 1, 2)
    whole = manifest.Manifest(1, saved.partitions, saved.state, b"label", {"partitions/a": 0}, [flaw])
    return [(each,) for each in [whole, *HOSTILE]]


@target(_manifests, cost=2)
def manifests(content: Any):
    disk = prepared()
    _publish(disk, manifest.KIND, content)
    loaded = attempt(Unusable, manifest.complete, disk)
    if isinstance(loaded, Refusal):
        return loaded.kind
    image = Image(disk, loaded.partitions)
    return image.size(), [Flaw(*each) for each in loaded.flaws], [_read(each) for each in image.partitions.values()]
