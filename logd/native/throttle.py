"""Refusing a request costs the broker time too, so a connection may be refused for its rate only so often."""

_PER_SECOND = 50.0
_BURST = 25.0
_BYTES_OF_A_REFUSAL = 256 * 1024
_LONGEST_REST = 1.0  # well within a member's session


class Throttle:
    def __init__(self) -> None:
        self._debt = self._time = 0.0

    def refused(self, size: int, now: float) -> float:
        """The seconds for which the connection should not be read.

        It rests until it owes nothing: a few bursts of refusals delay fewer of others' requests than a trickle does.
        """
        self._debt = max(self._debt - (now - self._time) * _PER_SECOND, 0) + 1 + size / _BYTES_OF_A_REFUSAL
        self._debt, self._time = min(self._debt, _LONGEST_REST * _PER_SECOND), now
        return self._debt / _PER_SECOND if self._debt > _BURST else 0.0
