import logging
import sys
import tempfile
from pathlib import Path

import click

from tests.faults.limits.soak import growing, quarters, soak


@click.command()
@click.option("--minutes", default=30.0, show_default=True)
def main(minutes):
    """Put a mixed load on a real broker. Exits 1 unless its memory and descriptors end flat."""
    logging.getLogger("logd").setLevel(logging.ERROR)  # jobs fail on purpose
    with tempfile.TemporaryDirectory(prefix="logd-soak-") as folder:
        samples, done = soak(Path(folder), minutes * 60)
    for chore, count in sorted(done.items()):
        print(f"{count:>8,} rounds of {chore.replace('_', ' ')}")
    for number, each in enumerate(quarters(samples), 1):
        print(f"Quarter {number}: {each.memory / 1e6:.1f} MB and {each.descriptors} descriptors")
    print(f"Still growing: {', '.join(grown)}" if (grown := growing(samples)) else "Flat.")
    sys.exit(1 if grown else 0)


main()
