"""The one client that watches stored offsets, and asks for replays."""

import random
import time

from tests.faults.processes.clients.blocking import forever
from tests.faults.processes.history import ReplayAsked, ReplayBegan, Stood
from tests.faults.processes.workload import KAFKA, STREAM

_REPLAY_CHANCES = {STREAM.group: 0.1, KAFKA.group: 0.01}  # at each look. Kafka's clients take longer to come back


def watch(url):
    def look(log):
        for group in log.groups():
            for each in group.partitions:
                Stood(group.name, each.partition, each.offset, group.replay is not None).write()
            if not group.replay and random.random() < _REPLAY_CHANCES.get(group.name, 0):
                _replay(log, group.name, random.choice(group.partitions))
        time.sleep(0.05)

    forever(url, look)


def _replay(log, group, progress):
    start = max(progress.offset - random.randrange(1, 200), 0)
    ReplayAsked(group, progress.partition, start).write()
    [move] = log.replay(group, start, partition=progress.partition).moves
    ReplayBegan(group, move.until).write()
