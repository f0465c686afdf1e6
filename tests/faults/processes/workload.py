"""The topics, groups and records of a run."""

import random
import secrets
from itertools import count
from zlib import crc32

import logd
from tests.faults.processes.history import Dead, Declared, Found, Joined, Processed, Sent

RECORDS, JOBS = "records", "jobs"
PARTITIONS = 4
STREAM = Declared("stream", RECORDS, "at-least-once")
KAFKA = Declared("kafka", RECORDS, "kafka")
ONCE = Declared("once", JOBS, "at-most-once")
WORK = Declared("work", JOBS, "work")
GROUPS = STREAM, KAFKA, ONCE, WORK


def create(log, history):
    log.create_topic(RECORDS, partitions=PARTITIONS, segment_size="16KB")
    log.create_topic(JOBS, partitions=PARTITIONS, segment_size="2KB")
    for each in GROUPS:
        settings = {"work": True, "attempts": 3, "backoff": "10ms"} if each is WORK else {}
        log.create_group(each.group, topic=each.topic, **settings)
        history.add(each)


def caught_up(log):
    return not any(each.lag or each.replay for each in log.groups())


def audit(log, history):
    for topic in RECORDS, JOBS:
        for record in log.read(topic):
            history.add(Found(name_of(record.value), (topic, record.partition, record.offset)))
    for letter in log.dead_letters(WORK.group):
        history.add(Dead(WORK.group, letter.partition, letter.offset, name_of(letter.value)))


def value_of(name):
    """A few are large enough to be committed in a thread, and to take several reads of a socket."""
    checksum = crc32(name.encode())
    return f"{name} ".encode() + b"%08x" % checksum * (checksum % 16 if checksum % 3001 else 10_000)


def name_of(value):
    name = value.partition(b" ")[0][:80].decode(errors="replace")
    return name if value == value_of(name) else f"a garbled {name}"


class Writer:
    def __init__(self, role):
        self.id = f"{role}-{secrets.token_hex(4)}"
        self._numbers = count()

    def next(self):
        Sent(name := f"{self.id}/{next(self._numbers)}").write()
        return name


class Member:
    def __init__(self, role, group):
        self.id, self.group = f"{role}-{secrets.token_hex(4)}", group.group
        Joined(self.group, self.id).write()

    def processed(self, partition, offset, value, replayed=False):
        Processed(self.group, self.id, partition, offset, name_of(value), replayed).write()

    def took(self, record):
        self.processed(record.partition, record.offset, record.value, record.replayed)

    def ran(self, job):
        """Some jobs are rejected, some always fail, and some fail once."""
        fate = crc32(job.value) % 100
        if fate == 0:
            raise logd.Reject("It is unwanted.")
        if fate == 1 or (fate < 6 and job.attempt == 1):
            raise logd.Retry("It failed.")
        self.took(job)


def dawdle(often):
    """Seconds to spend on a record: now and then, long enough for an offset that is stored too early to be seen."""
    return 0.3 if random.random() < often else 0
