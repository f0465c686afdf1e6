from fnmatch import filter as matching

import pytest

from tests.kafka.judge.suites import SUITES

each_suite = pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)


@pytest.mark.peers
@pytest.mark.timeout(600)
@each_suite
def test_what_passes_on_kafka_and_needs_nothing_unsupported_passes_on_logd(suite, broker):
    outcomes, output = suite.module.run(broker.kafka, suite.required())
    if failed := [test for test in suite.required() if outcomes.get(test) != "pass"]:
        pytest.fail(f"These did not pass: {', '.join(failed)}\n\n{output}", pytrace=False)


@each_suite
def test_every_excuse_names_a_test_of_the_suite(suite):
    for patterns in suite.module.UNSUPPORTED.values():
        for pattern in patterns:
            assert matching(suite.on_kafka(), pattern), pattern
