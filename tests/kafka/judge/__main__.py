"""Ask Kafka or logd by hand: python -m tests.kafka.judge --help"""

import re
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import click

from bench.brokers.logd import Logd
from tests.kafka.judge.reference import Reference
from tests.kafka.judge.scenarios import SCENARIOS
from tests.kafka.judge.script import play
from tests.kafka.judge.suites import SUITES


@contextmanager
def _started(kind):
    with tempfile.TemporaryDirectory() as folder, kind(Path(folder)) as broker:
        yield broker


@click.group()
def main():
    pass


@main.command()
@click.argument("names", nargs=-1, type=click.Choice(SCENARIOS))
@click.option("--seed", default=1)
@click.option("--full", is_flag=True, help="Print whole replies, not only their error codes.")
def replies(names, seed, full):
    """Print what Kafka answers in these scenarios, or in all."""
    with _started(Reference) as kafka:
        for name in names or SCENARIOS:
            click.echo(f"# {name}")
            for each in play(SCENARIOS[name], seed, kafka.bootstrap, kafka.settle):
                codes = " ".join(re.findall(r"'(?:error_code|connection)': '?([-\w]+)", repr(each.reply)))
                click.echo(f"{each.api} v{each.version}: {each.case}: {each.reply if full else codes}")


@main.command()
@click.argument("against", type=click.Choice(["kafka", "logd"]))
@click.argument("names", nargs=-1, type=click.Choice(SUITES))
def suites(against, names):
    """Run these suites, or all, and print the counts. A run against Kafka is recorded as the standard for logd."""
    for suite in map(SUITES.get, names or SUITES):
        with _started(Reference if against == "kafka" else Logd) as broker:
            outcomes, output = suite.module.run(broker.bootstrap, None if against == "kafka" else suite.required())
        click.echo(output, err=True)
        if against == "kafka":
            suite.save(outcomes)
        passing = [test for test, outcome in suite.on_kafka().items() if outcome == "pass"]
        click.echo(f"{suite.name}: {len(suite.on_kafka())} tests, of which {len(passing)} pass on Kafka")
        for feature, count in Counter(filter(None, map(suite.lacking, passing))).most_common():
            click.echo(f"  {count} need {feature}")
        passed = sum(outcomes.get(test) == "pass" for test in suite.required())
        click.echo(f"  {passed} of the other {len(suite.required())} pass on {broker.name}")


if __name__ == "__main__":
    main()
