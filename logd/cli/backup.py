"""`logd backup`."""

from pathlib import Path

import click

from logd.cli import options
from logd.cli.connection import connect
from logd.cli.damage import bytes_bar, damage_lines
from logd.cli.output import as_text, say, show_json
from logd.protocol.errors import Error
from logd.protocol.units import format_size


@click.command(epilog=options.examples("logd backup ./nightly", "logd backup ./nightly --json"))
@click.argument("dest", type=click.Path(file_okay=False))
@options.as_json
@options.url
def backup(dest: str, as_json: bool, url: str | None) -> None:
    """Back a running broker up to a folder on this machine: records, offsets, jobs, tokens and settings.

    Only what is new since the last backup to DEST is copied, and what the log no longer has is removed from it.
    That last backup stays whole until this one is, so it is safe to interrupt.
    """
    with connect(url) as log, bytes_bar("Backing up") as progress:
        info = log.backup(dest, progress=progress)
    if as_json:
        show_json(info)
    say(
        f"Backed up the log as of {as_text(info.time)} to {Path(dest)}: "
        f"{format_size(info.size)}, of which {format_size(info.copied)} had to be copied."
    )
    if info.damage:
        say(*damage_lines(info.damage))
        raise Error("The broker's disk has damage, so the backup lacks those records. Stop it, and run: logd verify")
