"""Fetch, ListOffsets, OffsetForLeaderEpoch and DeleteRecords."""

from tests.kafka.judge.batches import YESTERDAY, batch, random_records, record
from tests.kafka.judge.scenarios.partition import EARLIEST, LATEST, MAX_TIMESTAMP, Partition, fetch, missing


def _fill(script, partition):
    """Returns the end offset."""
    end = 0
    for _ in range(8):
        records = random_records(script.random)
        partition.produce("filling", batch(*records, codec=script.random.choice(["none", "gzip", "snappy", "lz4"])))
        end += len(records)
    return end


def fetches(script):
    partition, other, empty = Partition(script), Partition(script), Partition(script)
    end = _fill(script, partition)
    _fill(script, other)
    for offset in script.shuffled(range(end)):
        partition.fetch("any offset", offset, isolation_level=script.random.randint(0, 1))
    for offset in script.random.sample(range(end), 4):
        partition.fetch("tiny partition limit", offset, limit=1)
        partition.fetch("partition limit of 0", offset, limit=0)
        partition.fetch("tiny max bytes", offset, max_bytes=1)
    partition.fetch("at the end", end)
    partition.fetch("at the end, waiting", end, max_wait_ms=30)
    partition.fetch("fewer than min bytes", 0, min_bytes=1_000_000, max_wait_ms=30)
    partition.fetch("past the end", end + 1, max_wait_ms=60_000)
    partition.fetch("negative offset", -1)
    empty.fetch("empty partition")
    for case, nowhere in missing(script, partition.topic).items():
        nowhere.fetch(case, max_wait_ms=60_000)

    several = [empty.wanted(0), partition.wanted(0), other.wanted(0)]
    fetch(script, "several topics", several)()
    fetch(script, "several topics, tiny max bytes", several, max_bytes=1)()
    fetch(script, "several topics, tiny partition limits", [partition.wanted(0, 1), other.wanted(0, 1)])()
    fetch(script, "one of two past the end", [partition.wanted(end + 1), other.wanted(0)])()
    fetch(script, "no topics", [])()
    partition.fetch("asking for a session", since=7, session_id=0, session_epoch=0)
    partition.fetch("unknown session", since=7, session_id=12345, session_epoch=1)

    receive = fetch(script, "woken by a record", [empty.wanted(0)], on=script.connect(), max_wait_ms=60_000)
    empty.produce("waking a fetch", batch())
    receive()


def offsets_by_time(script):
    partition = Partition(script)
    for state in "empty", "filled":
        for isolation in 0, 1:
            partition.offset(f"earliest, {state}", EARLIEST, isolation_level=isolation)
            partition.offset(f"latest, {state}", LATEST, isolation_level=isolation)
        partition.offset(f"max timestamp, {state}", MAX_TIMESTAMP, since=7)
        partition.offset(f"time 0, {state}", 0)
        partition.offset(f"after every record, {state}", YESTERDAY + 5000)
        _fill(script, partition)
    for _ in range(30):
        partition.offset("any time", YESTERDAY + 5 * script.random.randrange(200))
    for _ in range(2):
        partition.produce("tied times", batch(record(), *[record(timestamp=YESTERDAY + 2000)] * 2))
    partition.offset("max timestamp, tied", MAX_TIMESTAMP, since=7)
    partition.offset("max timestamp before version 7", MAX_TIMESTAMP, before=7)
    partition.offset("unknown negative time", -99)
    for case, nowhere in missing(script, partition.topic).items():
        nowhere.offset(case)
    twice = [{"name": partition.topic, "partitions": [{"partition_index": 0, "timestamp": LATEST}] * 2}]
    script.ask("ListOffsets", "a partition twice", replica_id=-1, topics=twice)


def leader_epochs(script):
    partition = Partition(script)
    for state in "empty", "filled":
        for epoch in -1, 0, 1:
            partition.epoch_end(f"epoch {epoch}, {state}", epoch)
        partition.produce("filling", batch())
    for current in -2, 0, 1:
        case = f"current epoch {current}"
        partition.epoch_end(case, current=current)
        partition.offset(case, epoch=current, since=4)
        fetch(script, case, [partition.wanted(0, current_leader_epoch=current)], since=9)()
    for case, nowhere in missing(script, partition.topic).items():
        nowhere.epoch_end(case)


def deleted_records(script):
    partition = Partition(script)
    partition.delete_before("empty partition", 0)
    for number in range(4):
        partition.produce("filling", batch(*(record(timestamp=YESTERDAY + 3 * number + each) for each in range(3))))
    cases = {"inside a batch": 4, "backwards": 2, "between batches": 6, "past the end": 13, "negative": -2, "all": -1}
    for case, offset in cases.items():
        partition.delete_before(case, offset)
        partition.offset(f"earliest after deleting {case}", EARLIEST)
        partition.offset(f"time 0 after deleting {case}", 0)
        for start in 3, 4, 6, 12:
            partition.fetch(f"from {start} after deleting {case}", start)
    partition.produce("after deleting all", batch(), since=5)
    for case, nowhere in missing(script, partition.topic).items():
        nowhere.delete_before(case, 0)
    compacted = Partition(script, script.topic(1, {"cleanup.policy": "compact"}))
    compacted.produce("filling", batch())
    compacted.delete_before("compacted topic", 1)
