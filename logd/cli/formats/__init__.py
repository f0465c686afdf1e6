"""What `logd append` can read. Each format is a file that turns numbered lines into entries."""

from collections.abc import Callable
from typing import NamedTuple

from logd.cli.formats import envelope, lines
from logd.cli.formats.entry import Entries, Lines, Rules


class Format(NamedTuple):
    entries: Callable[[Lines, Rules], Entries]
    expansion: int  # how many times longer than its record a line can be
    has_fields: bool  # whether the options that choose a key, a time and an id apply


FORMATS = {
    "lines": Format(lines.entries, expansion=1, has_fields=True),
    "envelope": Format(envelope.entries, envelope.EXPANSION, has_fields=False),
}
