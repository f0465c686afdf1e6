"""The integration suites of two Kafka clients. They are fetched when they are needed, and run where they land."""

from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from tests.kafka.judge.suites import franz_go, kafka_python


class Suite(NamedTuple):
    """An outcome is "pass", "fail" or "skip"."""

    name: str
    module: ModuleType

    @property
    def record(self):
        return Path(self.module.__file__).with_suffix(".txt")

    def on_kafka(self):
        return {test: outcome for outcome, test in map(str.split, self.record.read_text().splitlines())}

    def save(self, outcomes):
        self.record.write_text("".join(f"{outcome} {test}\n" for test, outcome in sorted(outcomes.items())))

    def lacking(self, test):
        """The feature that a test needs and logd does not have, if there is one."""
        for feature, patterns in self.module.UNSUPPORTED.items():
            if any(fnmatchcase(test, each) for each in patterns):
                return feature
        return None

    def required(self):
        return [test for test, outcome in self.on_kafka().items() if outcome == "pass" and not self.lacking(test)]


SUITES = {each.name: each for each in [Suite("franz-go", franz_go), Suite("kafka-python", kafka_python)]}
