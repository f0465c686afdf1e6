"""logd answers as Kafka does. JUDGE_SEEDS="7 8 9" tries other seeds."""

import os
from functools import cache

import pytest

from tests.kafka.judge.differences import Intended, compare, report
from tests.kafka.judge.intended import INTENDED
from tests.kafka.judge.reference import Reference
from tests.kafka.judge.scenarios import SCENARIOS
from tests.kafka.judge.script import play
from tests.kafka.judge.wire import VERSIONS

pytestmark = [pytest.mark.peers, pytest.mark.timeout(600)]

SEEDS = [int(each) for each in os.environ.get("JUDGE_SEEDS", "1 2").split()]


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Reference(tmp_path_factory.mktemp("kafka")) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def expected(kafka):
    return cache(lambda name, seed: play(SCENARIOS[name], seed, kafka.bootstrap, kafka.settle))


def assert_none(differences):
    if text := report(differences):
        pytest.fail(text, pytrace=False)


@pytest.mark.parametrize("name", SCENARIOS)
def test_logd_answers_as_kafka_does(name, expected, broker):
    found = []
    for seed in SEEDS:
        found += compare(seed, expected(name, seed), play(SCENARIOS[name], seed, broker.kafka), INTENDED)
    assert_none(found)


@pytest.mark.parametrize("name", SCENARIOS)
def test_kafka_answers_the_same_twice(name, expected, kafka):
    seed = SEEDS[0]
    assert_none(compare(seed, expected(name, seed), play(SCENARIOS[name], seed, kafka.bootstrap, kafka.settle)))


def test_every_api_is_asked_and_kafka_never_stays_silent(expected):
    exchanges = [each for name in SCENARIOS for each in expected(name, SEEDS[0])]
    assert {each.api for each in exchanges} == set(VERSIONS) - {"ApiVersions"}
    assert not [each for each in exchanges if each.reply == {"connection": "silent"}]


def test_every_difference_is_reported_once_unless_it_is_intended(kafka):
    def transcript(partitions):
        def scenario(script):
            topic = script.topic(partitions)
            for _ in range(2):
                script.ask("Metadata", "shape", topics=[{"name": topic}])
                wanted = [{"name": topic, "partitions": [{"partition_index": 1, "timestamp": -1}]}]
                script.ask("ListOffsets", "second partition", replica_id=-1, topics=wanted)

        return play(scenario, 5, kafka.bootstrap, kafka.settle)

    two, one = transcript(2), transcript(1)
    headlines, _, details = report(compare(5, two, one)).partition("\n\n")
    shape, code = headlines.splitlines()
    assert shape.startswith("Metadata: shape | /topics/topic1/partitions/1 | Kafka {")
    assert code == "ListOffsets: second partition | /topics/topic1/partitions/1/error_code | Kafka 0 | logd 3"
    assert "seed 5" in details
    rules = [Intended("Metadata: *", "*", "A test."), Intended("*", "*/error_code", "Another code.", logd=4)]
    assert {each.case for each in compare(5, two, one, rules)} == {"ListOffsets: second partition"}
