"""Single Kafka requests, about one partition of the topic "t" and the group "g"."""

from select import select

from kafka.protocol.consumer import ConsumerProtocolAssignment, ConsumerProtocolSubscription

from tests.kafka.judge.batches import decode
from tests.kafka.judge.wire import VERSIONS, Connection


class Asker(Connection):
    id = ""
    generation = -1
    instance = None

    def __init__(self, virtual):
        super().__init__(virtual.kafka)
        self.virtual = virtual

    def begin(self, api, **fields):
        self.api = api
        self.send(api, VERSIONS[api][1], fields)

    def finish(self):
        return self.receive(self.api, VERSIONS[self.api][1])

    def begin_produce(self, batch, acks=-1):
        topics = [{"name": "t", "partition_data": [{"index": 0, "records": batch}]}]
        self.begin("Produce", acks=acks, timeout_ms=30_000, topic_data=topics)

    def produced(self):
        reply = self.finish()
        return reply["responses"][0]["partition_responses"][0] | {"throttle": reply["throttle_time_ms"]}

    def produce(self, batch):
        self.begin_produce(batch)
        return self.produced()

    def begin_fetch(self, offset, size=2**20, **fields):
        partitions = [{"partition": 0, "fetch_offset": offset, "partition_max_bytes": size}]
        self.begin("Fetch", topics=[{"topic": "t", "partitions": partitions}], **fields)

    def fetched(self):
        """The records' offsets, or the error."""
        reply = self.finish()["responses"][0]["partitions"][0]
        return reply["error_code"] or [each["at"] for batch in decode(reply["records"]) for each in batch["contents"]]

    def fetch(self, offset, **options):
        self.begin_fetch(offset, **options)
        return self.fetched()

    def offset_at(self, timestamp):
        topics = [{"name": "t", "partitions": [{"partition_index": 0, "timestamp": timestamp}]}]
        return self.ask("ListOffsets", replica_id=-1, topics=topics)["topics"][0]["partitions"][0]["offset"]

    def delete_before(self, offset):
        topics = [{"name": "t", "partitions": [{"partition_index": 0, "offset": offset}]}]
        return self.ask("DeleteRecords", topics=topics)["topics"][0]["partitions"][0]["error_code"]

    def begin_join(self):
        subscription = ConsumerProtocolSubscription(topics=["t"], version=0).encode()
        fields = {"group_id": "g", "session_timeout_ms": 10_000, "rebalance_timeout_ms": 60_000}
        fields |= {"protocol_type": "consumer", "protocols": [{"name": "range", "metadata": subscription}]}
        if not self.id and not self.instance:
            self.id = self.ask("JoinGroup", **fields)["member_id"]
        self.begin("JoinGroup", member_id=self.id, group_instance_id=self.instance, **fields)

    def joined(self):
        while not select([self.socket], [], [], 0.01)[0]:  # a group's first member is kept waiting
            self.virtual.run_for(0.1)
        reply = self.finish()
        self.id, self.generation = reply["member_id"], reply["generation_id"]
        return reply

    def join_alone(self):
        """As a newcomer, and takes partition 0. Returns the error."""
        self.id = ""
        self.begin_join()
        return self.joined()["error_code"] or self.sync()

    def sync(self):
        share = ConsumerProtocolAssignment(assigned_partitions=[("t", [0])], version=0).encode()
        shares = [{"member_id": self.id, "assignment": share}]
        reply = self._as_member("SyncGroup", protocol_type="consumer", protocol_name="range", assignments=shares)
        self.has_partition = reply["assignment"] == share
        return reply["error_code"]

    def heartbeat(self):
        return self._as_member("Heartbeat")["error_code"]

    def leave(self):
        assert self.ask("LeaveGroup", group_id="g", members=[{"member_id": self.id}])["members"][0]["error_code"] == 0
        self.id, self.generation = "", -1

    def commit(self, offset, **more):
        topics = [{"name": "t", "partitions": [{"partition_index": 0, "committed_offset": offset, **more}]}]
        who = {"group_id": "g", "member_id": self.id, "generation_id_or_member_epoch": self.generation}
        return self.ask("OffsetCommit", topics=topics, **who)["topics"][0]["partitions"][0]["error_code"]

    def committed(self, field="committed_offset"):
        reply = self.ask("OffsetFetch", group_id="g", topics=[{"name": "t", "partition_indexes": [0]}])
        return reply["topics"][0]["partitions"][0][field]

    def _as_member(self, api, **fields):
        return self.ask(api, group_id="g", member_id=self.id, generation_id=self.generation, **fields)
