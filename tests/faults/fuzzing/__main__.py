"""python -m tests.faults.fuzzing --seconds 60 [TARGET...]"""

import sys
import tempfile

import click

from tests.faults.fuzzing import campaign
from tests.faults.fuzzing.plan import Plan
from tests.faults.fuzzing.targets import TARGETS


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", type=click.IntRange(1), default=60, help="How long to search in each target.")
@click.option("--runs", type=click.IntRange(0), default=0, help="In place of --seconds: repeatable, but unguided.")
@click.option("--seed", type=click.IntRange(1), default=1)
def main(names, seconds, runs, seed):
    """Fuzz logd's parsers. However long it takes, every number in the seeds is first tried at every extreme."""
    with tempfile.TemporaryDirectory() as folder:
        reports = campaign.run(Plan(folder, names, runs, seconds, seed))
    for name, report in reports.items():
        for finding in report.findings:
            print(f"--- {name}: {finding}\n")
    print(f"{'target':<12}{'inputs':>12}{'outcomes':>12}{'edges':>8}{'faults':>8}")
    for name, (inputs, outcomes, edges, findings) in reports.items():
        print(f"{name:<12}{inputs:>12,}{outcomes:>12,}{edges:>8,}{len(findings):>8}")
    sys.exit(any(report.findings for report in reports.values()))


main()
