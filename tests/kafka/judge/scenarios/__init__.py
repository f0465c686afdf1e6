"""What both brokers are asked. A scenario takes a `Script`, and names the case of every request that it makes."""

from tests.kafka.judge.scenarios import fetching, members, offsets, producing, settings, topics

SCENARIOS = {
    each.__name__: each
    for each in [
        producing.sound_batches,
        producing.spoiled_batches,
        producing.wrong_produce_requests,
        producing.idempotence,
        fetching.fetches,
        fetching.offsets_by_time,
        fetching.leader_epochs,
        fetching.deleted_records,
        topics.metadata,
        topics.creating_topics,
        topics.deleting_topics,
        topics.adding_partitions,
        settings.describing_settings,
        settings.altering_settings,
        members.coordinators,
        members.wrong_joins,
        members.rebalances,
        members.static_members,
        members.late_members,
        offsets.commits,
        offsets.deleting_offsets,
        offsets.deleting_groups,
    ]
}
