import pytest

from logd.kafka.codes import Code


def create(kafka, **configs):
    given = [{"name": name.replace("_", "."), "value": value} for name, value in configs.items()]
    topic = {"name": "t", "num_partitions": 2, "replication_factor": 1, "configs": given}
    return kafka.ask("CreateTopics", topics=[topic])["topics"][0]


def alter(kafka, **configs):
    given = [{"name": name.replace("_", "."), "config_operation": 0, "value": value} for name, value in configs.items()]
    resource = {"resource_type": 2, "resource_name": "t", "configs": given}
    return kafka.ask("IncrementalAlterConfigs", resources=[resource])["responses"][0]["error_code"]


@pytest.mark.parametrize(
    ("configs", "cause"),
    [
        ({"segment_ms": "1000"}, "no setting 'segment.ms'"),
        ({"min_insync_replicas": "2"}, "it is always 1"),
        ({"message_timestamp_type": "LogAppendTime"}, "it is always CreateTime"),
        ({"compression_type": "gzip"}, "it is always producer"),
        ({"max_message_bytes": "100000000"}, "at most 10"),
        ({"retention_ms": "soon"}, "a whole number"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_with_the_reason(client, kafka, configs, cause):
    reply = create(kafka, **configs)
    assert (reply["error_code"], client.topics()) == (Code.INVALID_CONFIG, [])
    assert cause in reply["error_message"]


def test_retention_deletes_from_a_compacted_topic_only_if_its_policy_says_so(client, kafka):
    create(kafka, cleanup_policy="compact", retention_ms="1000")
    assert alter(kafka, retention_ms="1000") == Code.INVALID_CONFIG
    assert client.topic("t").settings.retention_ms is None
    assert alter(kafka, retention_ms="1000", cleanup_policy="compact,delete") == 0
    assert (client.topic("t").settings.retention_ms, client.topic("t").settings.compact) == (1000, True)


def test_a_size_is_for_each_partition_also_when_some_are_added(client, kafka):
    create(kafka, retention_bytes="5000")
    assert client.topic("t").settings.retention_size == 10_000
    kafka.ask("CreatePartitions", topics=[{"name": "t", "count": 3, "assignments": None}])
    assert client.topic("t").settings.retention_size == 15_000
