"""Headers that a dict cannot hold, in the shape that a producer takes."""

from collections.abc import Iterator, Mapping
from typing import Any

from logd.client.bundle import Headers, Key, to_bytes


class RepeatedHeaders(Mapping[Any, Key | None]):
    """As in any multi-dict, `items` has every pair, and a name finds its last value."""

    def __init__(self, pairs: list[tuple[bytes, bytes | None]], replacements: Headers) -> None:
        added = {to_bytes("header", name): value for name, value in replacements.items()}
        self._pairs = [*(pair for pair in pairs if pair[0] not in added), *added.items()]

    def items(self) -> Any:
        return self._pairs

    def __getitem__(self, name: bytes) -> Key | None:
        return dict(self._pairs)[name]

    def __iter__(self) -> Iterator[bytes]:
        return (name for name, _ in self._pairs)

    def __len__(self) -> int:
        return len(self._pairs)
