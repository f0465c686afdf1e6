"""Kafka's requests and replies as plain dicts, over a plain socket."""

import socket
from contextlib import suppress

from kafka.protocol import admin, consumer, metadata, producer, sasl

VERSIONS = {
    "ApiVersions": (0, 4),
    "Produce": (3, 11),
    "Fetch": (4, 12),
    "ListOffsets": (1, 7),
    "Metadata": (0, 12),
    "OffsetForLeaderEpoch": (2, 4),
    "InitProducerId": (0, 4),
    "FindCoordinator": (0, 4),
    "JoinGroup": (0, 9),
    "SyncGroup": (0, 5),
    "Heartbeat": (0, 4),
    "LeaveGroup": (0, 5),
    "OffsetCommit": (2, 8),
    "OffsetFetch": (1, 7),
    "OffsetDelete": (0, 0),
    "DescribeGroups": (0, 5),
    "ListGroups": (0, 4),
    "DeleteGroups": (0, 2),
    "CreateTopics": (2, 7),
    "DeleteTopics": (1, 6),
    "CreatePartitions": (0, 3),
    "DeleteRecords": (0, 2),
    "DescribeConfigs": (1, 4),
    "AlterConfigs": (0, 2),
    "IncrementalAlterConfigs": (0, 1),
}
PATIENCE = 30  # seconds

_CLASSES = vars(admin) | vars(consumer) | vars(metadata) | vars(producer) | vars(sasl)


def _build(kind, fields, **options):
    def convert(name, value):
        field = kind.fields[name]
        return [_build(field.data_class, each) for each in value] if value and field.is_struct_array() else value

    return kind(**{name: convert(name, value) for name, value in fields.items()}, **options)


class Connection:
    """Connects when it has something to send. A field that a version lacks is left out."""

    def __init__(self, bootstrap):
        host, port = bootstrap.split(":")
        self.address = host, int(port)
        self.socket = None
        self.sent = 0

    def send(self, api, version, fields):
        if self.socket is None:
            self.socket = socket.create_connection(self.address, PATIENCE)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sent += 1
        request = _build(_CLASSES[f"{api}Request"], fields, version=version)
        request.with_header(self.sent, "judge")
        with suppress(ConnectionError):  # `receive` tells
            self.socket.sendall(request.encode(header=True, framed=True))

    def receive(self, api, version):
        """The reply to the latest request, or else what became of the connection."""
        try:
            frame = self._read(int.from_bytes(self._read(4)))
        except (ConnectionError, TimeoutError) as error:
            self.close()
            return {"connection": "silent" if isinstance(error, TimeoutError) else "closed"}
        reply = _CLASSES[f"{api}Response"].decode(frame, version=version, header=True)
        assert reply.header.correlation_id == self.sent, f"{api} got the reply to another request"
        return reply.to_dict(json=False)

    def ask(self, api, **fields):
        """At the newest version."""
        self.send(api, VERSIONS[api][1], fields)
        return self.receive(api, VERSIONS[api][1])

    def close(self):
        if self.socket:
            self.socket.close()
        self.socket = None

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionError
            data += more
        return data
