"""The command line's connection to a broker."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import logd
from logd.protocol.names import COMMAND_LINE


@contextmanager
def connect(url: str | None) -> Iterator[logd.Client]:
    """A failure to close never hides the error that ended the block."""
    log = logd.connect(url, name=COMMAND_LINE)
    try:
        yield log
    except BaseException:
        with suppress(logd.Error):
            log.close()
        raise
    log.close()
