"""Seeded partitions, each with a plain list that says what it holds."""

from random import Random
from typing import NamedTuple

from segments.simulated import SimulatedDisk
from tests.segments.folder import TOPIC, Folder


class Batch(NamedTuple):
    first: int
    times: list[int]
    arrival: int
    size: int  # as stored

    @property
    def end(self):
        return self.first + len(self.times)


def history(seed, partitions=1, batches=150):
    """A reopened folder, and each partition's batches. Record times mostly rise, and a few are far out of order."""
    random, disk = Random(seed), SimulatedDisk()
    folder, model = Folder(disk), [[] for _ in range(partitions)]
    for now in range(batches):
        number = random.randrange(partitions)
        partition = folder.partition(TOPIC, number)
        first, before = partition.end, partition.size
        spread = 1500 if random.random() < 0.03 else 15
        times = [now * 10 + random.randint(-spread, spread) for _ in range(random.randint(1, 4))]
        values = [bytes(random.choices([10, 4000, 140_000], [30, 30, 1])[0]) for _ in times]
        folder.add(values, times=times, now=now // 2, number=number, segment_size=300_000)
        model[number].append(Batch(first, times, now // 2, partition.size - before))
    folder.commit()
    folder.close()
    folder = Folder(disk)
    return folder, {folder.partition(TOPIC, number): batches for number, batches in enumerate(model)}
