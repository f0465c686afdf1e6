"""Through logd's blocking client."""

import random
import time
from contextlib import suppress

import logd
from tests.faults.processes.history import Acked, Refused
from tests.faults.processes.workload import JOBS, ONCE, RECORDS, STREAM, WORK, Member, Writer, dawdle, value_of

TIMEOUT = 3  # less than some outages, so that calls also end in doubt
PASSING = logd.Unavailable, logd.Overloaded


def forever(url, action):
    """Connect, and go on with that client through every failure that the docs allow."""
    while True:
        with suppress(*PASSING), logd.connect(url, timeout=TIMEOUT) as log:
            while True:
                with suppress(*PASSING):
                    action(log)
                time.sleep(0.02)


def produce(url):
    def some(log):
        _append(log, JOBS)
        _append(log, RECORDS)
        _send(log)

    forever(url, some)


def _append(log, topic):
    writer = Writer("append")
    for _ in range(10):
        name = writer.next()
        try:
            stored = log.append(topic, value_of(name), key=writer.id)
        except logd.Overloaded:
            Refused(name).write()
            return
        Acked(name, (topic, stored.partition, stored.offset)).write()
        time.sleep(0.005)


def _send(log):
    writer, names = Writer("producer"), []
    out = log.producer(RECORDS, compression=random.choice([None, "lz4", "zstd"]))
    try:
        with out:
            for _ in range(40):
                names.append(name := writer.next())
                out.send(value_of(name), key=name)
                time.sleep(random.choice([0, 0, 0.01]))
    except logd.Overloaded:
        for name in names[out.stored :]:
            Refused(name).write()
    finally:
        for name in names[: out.stored]:
            Acked(name).write()


def stream(url):
    forever(url, lambda log: _consume(log, STREAM))


def once(url):
    forever(url, lambda log: _consume(log, ONCE))


def _consume(log, group):
    member, left = Member("blocking", group), random.randrange(2000)
    with log.consumer(group.topic, group=group.group, delivery=group.kind) as records:
        for record in records:
            if not (left := left - 1):
                break
            if seconds := dawdle(0.002):
                time.sleep(seconds)
            member.took(record)


def work(url):
    def shift(log):
        def handle(job):
            time.sleep(dawdle(0.01))
            member.ran(job)

        member = Member("blocking", WORK)
        log.work(JOBS, group=WORK.group, handler=handle, concurrency=3)

    forever(url, shift)
