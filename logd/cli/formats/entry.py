"""What every format takes and gives. Compiled."""

from dataclasses import dataclass
from datetime import datetime
from typing import Final, final

from mypy_extensions import mypyc_attr

from logd.cli.formats.times import Times
from logd.client.bundle import Headers


@final
@dataclass(frozen=True)
class Rules:
    """How the user wants the input read."""

    key: bytes | None
    key_field: str | None
    time_field: str | None
    id_field: str | None
    headers: Headers | None
    times: Times
    separator: str | None
    header_line: int | None
    columns: list[str] | None
    format: str | None  # None if neither --format nor the file's name says

    @property
    def fields(self) -> list[str]:
        return [name for name in (self.key_field, self.time_field, self.id_field) if name]


@final
@mypyc_attr(acyclic=True)
class Entry:
    """A record, and the lines that it came from."""

    def __init__(self, first: int, last: int, value: bytes | None, key: bytes | None, headers: Headers | None) -> None:
        self.first: Final = first
        self.last: Final = last
        self.value: Final = value
        self.key = key
        self.headers: Final = headers
        self.time: datetime | None = None
        self.id: bytes | None = None
        self.partition: int | None = None
