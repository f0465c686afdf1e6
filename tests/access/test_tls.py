import asyncio

import confluent_kafka
import kafka
import pytest
import trio
import trustme

import logd
from tests.processes import BrokerProcess


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secure"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "both.pem")
    broker = BrokerProcess(folder)
    broker.options = "--tls-cert", folder / "both.pem", "--tls-key", folder / "both.pem"
    broker.start(*broker.options)
    broker.authority, broker.secure_url = str(folder / "ca.pem"), f"logds://127.0.0.1:{broker.port}"
    with logd.connect(f"file:{broker.data}") as log:
        broker.secret = log.create_token("operator", "admin").secret
    yield broker
    broker.kill()


@pytest.fixture(autouse=True)
def trusting(secure, monkeypatch):
    monkeypatch.setenv("LOGD_CA", secure.authority)
    monkeypatch.setenv("LOGD_TOKEN", secure.secret)


def test_more_than_the_sockets_hold_goes_both_ways_and_on_after_a_crash(secure, topic):
    values = [bytes([number]) * (number * 4001) for number in range(120)]
    with logd.connect(secure.secure_url) as log:
        with log.producer(topic) as out:
            for value in values:
                out.send(value, key="one")
        secure.kill()
        secure.start(*secure.options)
        assert [record.value for record in log.read(topic)] == values


@pytest.mark.parametrize("run", [lambda main: asyncio.run(main()), trio.run], ids=["asyncio", "trio"])
def test_the_async_client_speaks_it(secure, topic, run):
    async def main():
        async with logd.connect_async(secure.secure_url) as log:
            return (await log.append(topic, bytes(900_000))).offset

    assert run(main) == 0


def test_a_certificate_from_another_authority_or_for_another_name_is_refused(secure, monkeypatch):
    with pytest.raises(logd.Denied, match=r"cannot be trusted.*mismatch"):
        logd.connect(f"logds://localhost:{secure.port}")
    monkeypatch.delenv("LOGD_CA")
    with pytest.raises(logd.Denied, match="LOGD_CA"):
        logd.connect(secure.secure_url)


def test_the_wrong_scheme_is_named(secure):
    with pytest.raises(logd.Unavailable, match="logds://"):
        logd.connect(secure.url, timeout=1)


def test_kafkas_clients_log_in_over_it(secure, topic):
    def settings(secret):
        sasl = {"sasl.mechanism": "PLAIN", "sasl.username": "any", "sasl.password": secret}
        return {
            "bootstrap.servers": secure.kafka,
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": secure.authority,
            **sasl,
        }

    producer = confluent_kafka.Producer(settings(secure.secret))
    producer.produce(topic, b"hello")
    assert producer.flush(30) == 0
    options = {"security_protocol": "SASL_SSL", "ssl_cafile": secure.authority, "sasl_mechanism": "PLAIN"}
    options |= {"sasl_plain_username": "any", "sasl_plain_password": secure.secret, "auto_offset_reset": "earliest"}
    with kafka.KafkaConsumer(topic, bootstrap_servers=secure.kafka, **options) as consumer:
        assert next(consumer).value == b"hello"
    errors = []
    stranger = confluent_kafka.Producer(settings("logd_guess"), error_cb=errors.append)
    while not errors:
        stranger.poll(0.1)
    assert "not known to the broker" in errors[0].str()
