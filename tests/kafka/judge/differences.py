"""Compares two transcripts."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple
from unittest.mock import ANY

from tests.kafka.judge.script import Exchange

ABSENT = "(absent)"


class Difference(NamedTuple):
    seed: int
    path: str
    kafka: object
    logd: object
    expected: Exchange
    actual: Exchange

    @property
    def case(self):
        return f"{self.actual.api}: {self.actual.case}"

    @property
    def headline(self):
        return f"{self.case} | {self.path} | Kafka {self.kafka!r:.200} | logd {self.logd!r:.200}"

    def __str__(self):
        return (
            f"{self.headline}\n"
            f"  seed {self.seed}, version {self.actual.version}\n"
            f"  request {self.actual.request!r:.1000}\n"
            f"  Kafka   {self.expected.reply!r:.1500}\n"
            f"  logd    {self.actual.reply!r:.3000}"
        )


class Intended(NamedTuple):
    """`case` and `path` are shell patterns for the first two columns of a report."""

    case: str
    path: str
    reason: str
    kafka: object = ANY
    logd: object = ANY

    def covers(self, difference):
        values = (self.kafka, self.logd) == (difference.kafka, difference.logd)
        return values and fnmatchcase(difference.case, self.case) and fnmatchcase(difference.path, self.path)


def compare(seed, kafka, logd, intended=()):
    """Where error codes differ, the rest of that reply is bound to, and is left out."""
    for expected, actual in zip(kafka, logd, strict=False):
        if "Scenario" in (expected.api, actual.api):
            yield Difference(seed, "", expected.case, actual.case, expected, actual)
            return
        found = [Difference(seed, *each, expected, actual) for each in _walk("", expected.reply, actual.reply)]
        causes = [each for each in found if each.path.endswith(("error_code", "connection"))]
        yield from (each for each in causes or found if not any(rule.covers(each) for rule in intended))


def _walk(path, kafka, logd):
    if isinstance(kafka, dict) and isinstance(logd, dict):
        for key in kafka | logd:
            yield from _walk(f"{path}/{key}", kafka.get(key, ABSENT), logd.get(key, ABSENT))
    elif kafka != logd:
        yield path, kafka, logd


def report(differences):
    """A line for each distinct difference, and then the first example of each in full. Empty if there are none."""
    distinct = {}
    for each in differences:
        codes = (each.kafka, each.logd) if each.path.endswith("error_code") else ()
        distinct.setdefault((each.case, re.sub(r"\d+", "", each.path), codes), each)
    headlines = "\n".join(each.headline for each in distinct.values())
    return "\n\n".join([headlines, *map(str, distinct.values())])
