"""The real Kafka that logd is compared with."""

from contextlib import closing
from itertools import count

from bench.brokers.kafka import Kafka
from tests.kafka.judge.wire import Connection
from tests.processes import until

_MARKER = {"resource_type": 2, "resource_name": "marker"}


class Reference(Kafka):
    """Set up like logd, and started far enough that no request is told to try again."""

    def __init__(self, folder):
        super().__init__(
            folder,
            num_partitions=8,
            group_initial_rebalance_delay_ms=0,
            group_min_session_timeout_ms=1000,  # kafka-python's suite asks for 3 seconds
            offsets_topic_num_partitions=1,
        )
        self._marks = count(1)

    def ready(self):
        if not super().ready():
            return False
        with closing(Connection(self.bootstrap)) as kafka:
            kafka.ask("CreateTopics", topics=[{"name": "marker", "num_partitions": 1, "replication_factor": 1}])
            kafka.ask("FindCoordinator", coordinator_keys=["any"])
            offsets = kafka.ask("OffsetFetch", group_id="any", topics=None)
            producer = kafka.ask("InitProducerId", transactional_id=None)
        return offsets.get("error_code") == producer.get("error_code") == 0

    def settle(self):
        """Wait for every change to topics so far, which Kafka applies in order, but after it has replied.

        The first mark may show while changes that came with it are still being applied. The second cannot.
        """
        with closing(Connection(self.bootstrap)) as kafka:
            self._mark(kafka)
            self._mark(kafka)

    def _mark(self, kafka):
        mark = str(next(self._marks))
        kafka.ask("AlterConfigs", resources=[_MARKER | {"configs": [{"name": "retention.ms", "value": mark}]}])

        def shown():
            reply = kafka.ask("DescribeConfigs", resources=[_MARKER | {"configuration_keys": ["retention.ms"]}])
            return [each["value"] for each in reply["results"][0]["configs"]] == [mark]

        until(shown)
