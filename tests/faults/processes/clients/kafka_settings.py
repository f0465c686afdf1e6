"""Settings for both of Kafka's clients, by librdkafka's names. They only make the clients quicker to try again."""

from tests.faults.processes.workload import KAFKA

SESSION_SECONDS = 3

_EITHER = {"reconnect.backoff.ms": 20, "reconnect.backoff.max.ms": 100, "retry.backoff.ms": 20}
PRODUCER = _EITHER | {"enable.idempotence": True, "linger.ms": 2, "delivery.timeout.ms": 600_000}
CONSUMER = _EITHER | {
    "group.id": KAFKA.group,
    "session.timeout.ms": SESSION_SECONDS * 1000,
    "heartbeat.interval.ms": 200,
    "auto.commit.interval.ms": 100,
}
