"""Settings for both of Kafka's clients, by librdkafka's names. Most only make them quicker to try again.

Consumers commit one request at a time. Automatic commits are retried out of order, which moves an offset back.
"""

from tests.faults.processes.workload import KAFKA

_EITHER = {"reconnect.backoff.ms": 20, "reconnect.backoff.max.ms": 100, "retry.backoff.ms": 20}
PRODUCER = _EITHER | {"enable.idempotence": True, "linger.ms": 2, "delivery.timeout.ms": 600_000}
CONSUMER = _EITHER | {
    "group.id": KAFKA.group,
    "session.timeout.ms": 3000,
    "heartbeat.interval.ms": 200,
    "enable.auto.commit": False,
}
