import random

import pytest
from kafka.partitioner import murmur2

from logd.protocol.partitioner import partition_of


@pytest.mark.parametrize("partitions", [1, 3, 8, 10_000, 2**31])
def test_a_key_goes_to_the_partition_that_kafka_clients_choose(partitions):
    chance = random.Random(partitions)
    keys = [key for size in range(70) for key in (bytes(size), b"\xff" * size, chance.randbytes(size))]
    assert [partition_of(key, partitions) for key in keys] == [(murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]
