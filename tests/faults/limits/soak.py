"""A mixed load at a fixed rate, during which the broker's memory and descriptors must stay flat."""

import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import count
from statistics import median
from typing import NamedTuple

import logd
from tests.faults.limits import chores
from tests.faults.limits.capped import CappedBroker

SAMPLES = 120


class Sample(NamedTuple):
    memory: int
    descriptors: int


TOLERATED = Sample(memory=4_000_000, descriptors=5)  # the charts fill for an hour


def soak(folder, seconds):
    """Returns the samples, and how often each chore was done."""
    broker, stopping, done, samples = CappedBroker(folder).start(), threading.Event(), Counter(), []

    def repeat(chore, between):
        with logd.connect(broker.url) as log:
            for turn in count():
                began = time.monotonic()
                chore(broker, log, turn)
                done[chore.__name__] += 1
                if stopping.wait(began + between - time.monotonic()):
                    return

    try:
        with logd.connect(broker.url) as log:
            chores.prepare(log)
        with ThreadPoolExecutor(len(chores.SECONDS_BETWEEN)) as pool:
            running = [pool.submit(repeat, *each) for each in chores.SECONDS_BETWEEN.items()]
            try:
                while len(samples) < SAMPLES and not wait(running, seconds / SAMPLES, FIRST_EXCEPTION).done:
                    samples.append(Sample(broker.memory(), broker.descriptors()))
            finally:
                stopping.set()
            for each in running:
                each.result()
    finally:
        broker.kill()
    return samples, done


def quarters(samples):
    """The usual memory of each, and its fewest descriptors, since connections are always coming and going."""
    size = len(samples) // 4
    parts = [samples[at * size :][:size] for at in range(4)]
    return [Sample(median(each.memory for each in part), min(each.descriptors for each in part)) for part in parts]


def growing(samples):
    """What is higher in the last quarter than in the second. The first is for warming up."""
    _, early, _, late = quarters(samples)
    return [name for name, *each in zip(Sample._fields, early, late, TOLERATED, strict=True) if _grew(*each)]


def _grew(early, late, tolerated):
    return late - early > tolerated
