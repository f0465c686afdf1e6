"""The command line's connection to a broker."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

import logd
from logd.cli.output import say
from logd.protocol.addresses import parse_url
from logd.protocol.errors import NotFound, did_you_mean
from logd.protocol.names import COMMAND_LINE

_BEGINNINGS = ("append", "create")  # the commands that make sense on an empty log, besides those that follow


@contextmanager
def connect(url: str | None) -> Iterator[logd.Client]:
    """A failure to close never hides the error that ended the block."""
    if new := missing_folder(url):
        _refuse_unless_beginning(new)
    log = logd.connect(url, name=COMMAND_LINE)
    try:
        if new:
            say(f"Made the data folder {new}.")
        yield log
    except BaseException:
        with suppress(logd.Error):
            log.close()
        raise
    log.close()


def missing_folder(url: str | None) -> Path | None:
    """The folder that connecting would make."""
    if isinstance(where := parse_url(url), Path):
        try:
            where.stat()
        except OSError as error:
            return where if isinstance(error, FileNotFoundError) else None
    return None


def _refuse_unless_beginning(folder: Path) -> None:
    """A slip in a folder's name must not look like an empty log."""
    context = click.get_current_context()
    if context.command.name not in _BEGINNINGS and not context.params.get("follow"):
        beside = next(os.walk(folder.parent), ("", [], []))[1]
        hint = did_you_mean(folder.name, beside) or " To start a log there, append to it or create a topic."
        raise NotFound(f"The folder {folder} does not exist.{hint}")
