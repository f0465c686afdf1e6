"""Where logd differs from Kafka: it rewinds running consumers, and it lacks some features."""

import re
from collections import Counter

import pytest

from tests.kafka.clients.brokers import LogdBroker
from tests.kafka.clients.catalogue import confluent_and_java, every_client, together
from tests.kafka.clients.records import numbered
from tests.kafka.clients.running import Member, Program, wait


@pytest.fixture
def server(shared_broker):
    return LogdBroker(shared_broker, shared_broker.kafka)


@pytest.mark.slow
@every_client
def test_a_replay_rewinds_a_running_consumer(clients, server, log, topic, group):
    server.append(topic, numbered())
    stored = server.read(topic)

    def rewind(client):
        name = f"{group}-{client.name}"
        with Member(client, server, topic, name) as member:
            server.wait_for_commit(name, topic, len(stored), member)
            log.replay(name, start=0)
            wait(lambda: len(member.records) >= 2 * len(stored), member)
            member.finish()
        assert Counter(member.records) == dict.fromkeys(stored, 2)

    together(rewind, clients)


@confluent_and_java
@pytest.mark.parametrize(
    ("role", "settings", "complaint"),
    [
        pytest.param("produce", {"transactional.id": "payments"}, r"transaction", id="transactions"),
        pytest.param(
            "consume", {"group.id": "new", "group.protocol": "consumer"}, r"consumer ?group", id="group protocol"
        ),
        pytest.param("share", {"group.id": "shared"}, r"share ?group", id="share group"),
    ],
)
def test_what_is_not_supported_fails_at_once_and_says_so(client, role, settings, complaint, server, topic):
    server.append(topic, numbered())
    with Program(client, role, server, topic, settings) as program:
        # The clients' own timeouts, which would end them too, are a minute or longer.
        assert program.process.wait(30) != 0
        assert re.search(r"not support|unsupported", program.log, re.IGNORECASE)
        assert re.search(complaint, program.log, re.IGNORECASE)
