"""What particular client libraries need from a broker, beyond the protocol."""

from logd.protocol.errors import Error, NotMember


class Habits:
    """Of the library at the other end of one connection."""

    def __init__(self) -> None:
        self.software = ""
        self._dismissed: bool | None = None

    @property
    def stubborn(self) -> bool:
        """librdkafka waits in silence for a feature that is not offered, and retries after most errors."""
        return self.software.startswith(("librdkafka", "confluent-kafka"))

    @property
    def stale(self) -> bool | None:
        """Whether it would bring old positions to a new membership. None if only an earlier connection could tell.

        kafka-python keeps them if it is dismissed in the middle of a rebalance, and so would miss a replay.
        """
        return self._dismissed if self.software == "kafka-python" else False

    def failed_in_rebalance(self, error: Error | None) -> None:
        if isinstance(error, NotMember):
            self._dismissed = True

    def finished_rebalance(self) -> None:
        self._dismissed = False
