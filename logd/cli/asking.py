"""Getting a person's consent before something is deleted or skipped."""

import sys

from logd.cli.output import say
from logd.protocol.errors import Error

DRY_RUN = "This was a dry run: nothing was changed."


def agreed(*consequences: str, yes: bool, dry_run: bool) -> bool:
    """Say what would be lost, if anything, and ask. False in a dry run; a refusal is an error."""
    if consequences:
        say(*consequences)
    if dry_run:
        say(DRY_RUN)
    elif consequences and not yes:
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            raise Error("There is no terminal to ask on, so nothing was changed. To go ahead, add --yes.")
        print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
            raise Error("Not confirmed, so nothing was changed.")
    return not dry_run
