import pytest

import logd
from tests.numbered import consume


def test_a_group_is_told_of_damage_and_gets_going_again_with_only_that_batch_lost(virtual, client):
    client.create_topic("movements", partitions=1)
    for number in 1111, 2222, 3333:
        client.append("movements", number)
    virtual.stop()
    [segment] = virtual.data.rglob("*.log")
    segment.write_bytes(segment.read_bytes().replace(b"2222", b"2223"))
    virtual.start()
    seen = []
    with (
        pytest.raises(logd.RecordsGone, match="logd group seek g --topic movements --partition 0 --to 2"),
        client.consumer("movements", group="g", follow=False) as records,
    ):
        seen.extend(record.json() for record in records)
    client.seek("g", 2, topic="movements", partition=0)
    assert seen + consume(client, "movements", "g") == [1111, 3333]
