"""A connection that falls silent before the end of a request is closed. One that is merely idle is not."""

import socket

from logd.protocol.limits import HELLO_SECONDS, STALL_SECONDS
from tests.kafka.asking import Asker
from tests.wire import Wire, request


def test_a_connection_must_send_its_first_request_soon_and_finish_the_others(virtual):
    kafka = Asker(virtual)
    with (
        Wire(virtual.port, greet=False) as mute,
        socket.create_connection(kafka.address, 30) as mute_for_kafka,
        Wire(virtual.port) as half,
        Wire(virtual.port) as idle,
    ):
        half.socket.sendall(request(2, "DescribeTopics") + request(3, "DescribeTopics")[:4])
        assert half.result(2) == kafka.ask("ListGroups")["groups"] == []
        virtual.run_for(HELLO_SECONDS + 2)
        assert "No request came within 10 seconds" in mute.reply()[1]["message"]
        assert not mute_for_kafka.recv(1)
        assert half.silent_for(0)
        virtual.run_for(STALL_SECONDS)
        assert "The rest of a request did not come" in half.reply()[1]["message"]
        assert idle.ask("DescribeTopics") == kafka.ask("ListGroups")["groups"] == []
    kafka.close()
