"""The long run. It prints how often each kind of file met each outcome, and exits 1 if any was wrong."""

import logging
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import click

from tests.faults.damage.specimens import grow
from tests.faults.damage.sweep import OUTCOMES, attempt, cases


@click.command()
@click.option("--seeds", default=1, help="How often to strike every blow.")
@click.option("--first", default=0, help="The first seed.")
@click.option("--only", default="", help="Text that a case's description must have.")
@click.option("--most", type=int, help="Try only so many cases of each seed.")
def main(seeds, first, only, most):
    logging.root.addHandler(logging.NullHandler())
    counts = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as root:
        specimens = grow(Path(root))
        for seed in range(first, first + seeds):
            chosen = [each for each in cases(specimens, seed) if only in str(each)]
            for case in Random(seed).sample(chosen, min(most or len(chosen), len(chosen))):
                try:
                    outcome = attempt(case, Path(root, "case"))
                except BaseException as error:
                    if isinstance(error, KeyboardInterrupt):
                        raise
                    print(f"WRONG {case}\n{traceback.format_exc(-2)}", flush=True)
                    outcome = "wrong"
                if outcome:
                    counts[case.kind][outcome] += 1
    total, columns = sum(counts.values(), Counter()), [*OUTCOMES, "wrong"]
    print(" " * 20, *(f"{each:>13}" for each in columns))
    for kind, found in [*sorted(counts.items()), (f"all {total.total()}", total)]:
        print(f"{kind:20}", *(f"{found[each]:13}" for each in columns))
    sys.exit(bool(total["wrong"]))


main()
