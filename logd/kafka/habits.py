"""What particular client libraries need from a broker, beyond the protocol."""

from logd.protocol.errors import Error, NotMember


class Habits:
    """Of the library at the other end of one connection."""

    def __init__(self) -> None:
        self.software = ""
        self._remembers = False
        self._emptied = False

    @property
    def stubborn(self) -> bool:
        """librdkafka waits in silence for a feature that is not offered, and retries after most errors."""
        return self.software.startswith(("librdkafka", "confluent-kafka"))

    def failed_in_rebalance(self, error: Error | None) -> None:
        """kafka-python keeps its positions if it is dismissed in the middle of a rebalance, and so misses a replay."""
        self._remembers |= isinstance(error, NotMember) and self.software == "kafka-python"

    def must_be_emptied(self) -> bool:
        """Whether to answer a sync with no partitions, which is what makes it forget."""
        self._emptied, self._remembers = self._remembers, False
        return self._emptied

    @property
    def must_rejoin(self) -> bool:
        """To get the partitions that were kept from it."""
        return self._emptied
