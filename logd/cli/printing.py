"""Writing out what a reader or a consumer gets. Compiled."""

import os

from logd.cli.formats import envelope
from logd.cli.interrupts import stopping_with
from logd.cli.output import write, write_joined
from logd.cli.progress import Bar
from logd.client.blocking import Reader
from logd.protocol.units import count_of


def print_records(records: Reader, as_json: bool, follow: bool) -> int:
    """Returns how many. A batch is flushed before the next is asked for, and only that makes it processed."""
    printed, total = 0, records.remaining
    with (
        stopping_with(records.stop) as interrupted,
        Bar("Reading", total, wanted=not follow and not os.isatty(1)) as bar,
    ):
        for batch in records.batches():
            if as_json:
                write_joined(envelope.encode(batch))
            else:
                write([each.value or b"" for each in batch])
            printed += len(batch)
            bar.update(total - records.remaining, count_of(printed, "record"))
    if interrupted.is_set() and not follow:  # a signal is how a follower is meant to end
        raise KeyboardInterrupt
    return printed
