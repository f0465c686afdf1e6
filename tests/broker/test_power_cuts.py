"""One change, with the power cut at each step of its commit and of the checkpoint at shutdown."""

import pytest
import trio

import logd
from logd.protocol import operations as op
from logd.state.shard import Shard
from segments.simulated import SimulatedDisk
from tests.jobs.hands import GROUP, TOPIC, Hand
from tests.virtual import virtual_broker
from tests.wrecks import CAPACITY, collect_wrecks, visiting


@pytest.fixture
def simulated(tmp_path):
    with virtual_broker(tmp_path, lambda _: SimulatedDisk(1, CAPACITY)) as broker, logd.connect(broker.url) as log:
        log.create_topic(TOPIC, partitions=1, retention="30d")
        log.create_group(GROUP, topic=TOPIC, work=True, attempts=1)
        log.append(TOPIC, 7)
        yield broker, log


def outcomes(broker, change, look):
    """What `look` finds after each crash before `change` was acknowledged, and after each later one."""

    async def reopened(wreck):
        async with visiting(Shard(wreck)) as visit:
            return await look(visit)

    wrecks = collect_wrecks(broker.disk)
    change()
    acknowledged = len(wrecks)
    broker.stop()
    found = [trio.run(reopened, wreck) for wreck in wrecks]
    return set(found[:acknowledged]), set(found[acknowledged:])


def test_settings_are_the_old_or_the_new_and_every_record_is_there(simulated):
    async def look(visit):
        [topic] = await visit.ask(op.DescribeTopics(TOPIC))
        return topic.settings.partitions, topic.settings.retention_ms // 86_400_000, topic.records

    broker, log = simulated
    old, new = (1, 30, 1), (3, 9, 1)
    found = outcomes(broker, lambda: log.set_topic(TOPIC, partitions=3, retention="9d"), look)
    assert found == ({old, new}, {new})


def test_a_dying_job_is_either_a_job_or_a_dead_letter(simulated):
    async def look(visit):
        [group] = await visit.ask(op.DescribeGroups(GROUP))
        return group.lag, len(await visit.ask(op.ListDead(GROUP)))

    broker, _ = simulated
    hand = Hand(broker)
    assert hand.take() == [7]
    assert outcomes(broker, lambda: hand.fail(7), look) == ({(1, 0), (0, 1)}, {(0, 1)})
