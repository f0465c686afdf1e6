"""The memory that connections hold between them: requests that are partial or waiting, and replies not yet taken."""

from typing import Final, Generic, TypeVar

from logd.protocol.limits import ALLOWANCE, MAX_HELD

T = TypeVar("T")


class Holdings(Generic[T]):
    """Those who have gone longest without letting go of anything come first, so a client that keeps up is last."""

    def __init__(self) -> None:
        self._sizes: Final[dict[T, int]] = {}
        self._total = 0

    def note(self, holder: T, size: int) -> None:
        before = self._sizes.get(holder, 0)
        if size < before:
            del self._sizes[holder]
        if size > ALLOWANCE:
            self._sizes[holder] = size
            self._total += size
        self._total -= before

    def one_too_many(self) -> T | None:
        return next(iter(self._sizes)) if self._total > MAX_HELD else None
