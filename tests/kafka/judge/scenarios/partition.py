"""The requests that name one partition."""

EARLIEST, LATEST, MAX_TIMESTAMP = -2, -1, -3
PLENTY = 10_000_000


class Partition:
    def __init__(self, script, topic=None, index=0):
        self.script = script
        self.topic = script.topic() if topic is None else topic
        self.index = index

    def send(self, case, records, **fields):
        data = [{"name": self.topic, "partition_data": [{"index": self.index, "records": records}]}]
        defaults = {"transactional_id": None, "acks": -1, "timeout_ms": 10_000, "topic_data": data}
        return self.script.send("Produce", case, **defaults | fields)

    def produce(self, case, records, **fields):
        return self.send(case, records, **fields)()

    def wanted(self, offset, limit=PLENTY, **fields):
        partition = {"partition": self.index, "fetch_offset": offset, "partition_max_bytes": limit, **fields}
        return {"topic": self.topic, "partitions": [partition]}

    def fetch(self, case, offset=0, limit=PLENTY, **fields):
        return fetch(self.script, case, [self.wanted(offset, limit)], **fields)()

    def offset(self, case, timestamp=LATEST, epoch=-1, **fields):
        partition = {"partition_index": self.index, "timestamp": timestamp, "current_leader_epoch": epoch}
        topics = [{"name": self.topic, "partitions": [partition]}]
        return self.script.ask("ListOffsets", case, replica_id=-1, topics=topics, **fields)

    def epoch_end(self, case, epoch=0, current=-1):
        partition = {"partition": self.index, "leader_epoch": epoch, "current_leader_epoch": current}
        topics = [{"topic": self.topic, "partitions": [partition]}]
        return self.script.ask("OffsetForLeaderEpoch", case, replica_id=-1, topics=topics)

    def delete_before(self, case, offset):
        topics = [{"name": self.topic, "partitions": [{"partition_index": self.index, "offset": offset}]}]
        return self.script.ask("DeleteRecords", case, topics=topics, timeout_ms=10_000)


def fetch(script, case, topics, **fields):
    """Returns a function that waits for the reply."""
    defaults = {"replica_id": -1, "max_wait_ms": 0, "min_bytes": 1, "max_bytes": PLENTY}
    return script.send("Fetch", case, topics=topics, **defaults | fields)


def missing(script, topic):
    return {
        "unknown topic": Partition(script, script.name("unknown")),
        "unknown partition": Partition(script, topic, 99),
        "negative partition": Partition(script, topic, -1),
        "invalid topic name": Partition(script, "no spaces"),
    }
