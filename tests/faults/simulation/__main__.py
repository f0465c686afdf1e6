"""python -m tests.faults.simulation: run seeds, and print what happened."""

import math
import sys
from collections import Counter
from itertools import count

import click

from tests.faults.simulation.world import World


def _trace(*words):
    click.echo(" ".join(f"{word!s:.3000}" for word in words))


@click.command()
@click.option("--seeds", metavar="A:B", default="0:", help="From A up to, and without, B.")
@click.option("--power-cuts", type=int, help="Stop once there have been this many.")
@click.option("--trace", is_flag=True, help="Print every fault, request and reply.")
@click.option("--digests", is_flag=True, help="Print each seed's transcript as a hash, and no counts.")
@click.option("--keep-going", is_flag=True, help="Go on after a broken promise.")
def main(seeds, power_cuts, trace, digests, keep_going):
    """Simulate the broker and its clients under faults. Exits 1 if a promise is broken."""
    first, _, end = seeds.partition(":")
    if not first.isdigit() or not (end.isdigit() or (not end and power_cuts)):
        raise click.UsageError("Give --seeds A:B, or --power-cuts N.")
    counts = Counter()
    for seed in range(int(first), int(end)) if end else count(int(first)):
        world = World(seed, _trace if trace else None).run()
        counts += world.counts + Counter({"seeds": 1, "seeds that failed": bool(world.broken)})
        if digests:
            click.echo(world.transcript.hexdigest())
        if world.broken:
            click.echo(f"Seed {seed}: {world.broken}")
            click.echo(f"To replay it: python -m tests.faults.simulation --seeds {seed}:{seed + 1} --trace")
        if (world.broken and not keep_going) or counts["power cuts"] >= (power_cuts or math.inf):
            break
    for event, number in () if digests else sorted(counts.items()):
        click.echo(f"{number:>11,}  {event}")
    sys.exit(bool(counts["seeds that failed"]))


main()
