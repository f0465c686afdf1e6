"""The requests that are served: their numbers, names and versions, and what translates each."""

from collections.abc import Callable
from typing import NamedTuple

from logd.kafka import cluster, configs, fetch, groups, members, offsets, produce, sasl, topics
from logd.kafka.caller import Caller, Steps
from logd.kafka.codec import Message, Reply
from logd.kafka.codes import Code, Refusal, explained
from logd.kafka.layouts import REFUSED

API_VERSIONS = 18
BEFORE_LOGGING_IN = (17, API_VERSIONS, 36)


class Api(NamedTuple):
    name: str
    oldest: int
    newest: int
    translate: Callable[[Caller, Message], Reply | Steps[Reply | None]]


def versions(caller: Caller, request: Message) -> Reply:
    caller.habits.software = request.client_software_name
    return {"api_keys": [offer(key) for key, api in APIS.items() if api.name != REFUSED or caller.habits.stubborn]}


def _refuse(what: str) -> Callable[[Caller, Message], Reply]:
    return lambda *_: explained(Refusal(Code.UNSUPPORTED_VERSION, f"logd does not support {what}."))


def offer(key: int) -> Reply:
    """librdkafka compresses, and logs in, only if version 0 is offered, though it never sends that."""
    api = APIS[key]
    oldest = 0 if api.name in ("Produce", "SaslHandshake") else api.oldest
    return {"api_key": key, "min_version": oldest, "max_version": api.newest}


APIS = {
    0: Api("Produce", 3, 11, produce.produce),
    1: Api("Fetch", 4, 12, fetch.fetch),
    2: Api("ListOffsets", 1, 7, fetch.list_offsets),
    3: Api("Metadata", 0, 12, cluster.metadata),
    8: Api("OffsetCommit", 2, 8, offsets.commit),
    9: Api("OffsetFetch", 1, 7, offsets.fetch),
    10: Api("FindCoordinator", 0, 4, cluster.find_coordinator),
    11: Api("JoinGroup", 0, 9, members.join),
    12: Api("Heartbeat", 0, 4, members.heartbeat),
    13: Api("LeaveGroup", 0, 5, members.leave),
    14: Api("SyncGroup", 0, 5, members.sync),
    15: Api("DescribeGroups", 0, 5, groups.describe),
    16: Api("ListGroups", 0, 5, groups.list_all),
    17: Api("SaslHandshake", 1, 1, sasl.handshake),
    API_VERSIONS: Api("ApiVersions", 0, 4, versions),
    19: Api("CreateTopics", 2, 7, topics.create),
    20: Api("DeleteTopics", 1, 6, topics.delete),
    21: Api("DeleteRecords", 0, 2, topics.delete_records),
    22: Api("InitProducerId", 0, 4, produce.init_producer),
    23: Api("OffsetForLeaderEpoch", 2, 4, fetch.end_of_epoch),
    32: Api("DescribeConfigs", 1, 4, configs.describe),
    33: Api("AlterConfigs", 0, 2, configs.replace_all),
    35: Api("DescribeLogDirs", 1, 4, cluster.log_dirs),
    36: Api("SaslAuthenticate", 0, 2, sasl.authenticate),
    37: Api("CreatePartitions", 0, 3, topics.add_partitions),
    42: Api("DeleteGroups", 0, 2, groups.delete),
    44: Api("IncrementalAlterConfigs", 0, 1, configs.alter),
    46: Api("ListPartitionReassignments", 0, 0, cluster.reassignments),
    47: Api("OffsetDelete", 0, 0, offsets.delete),
    60: Api("DescribeCluster", 0, 1, cluster.describe),
    68: Api(REFUSED, 0, 1, _refuse("the new consumer group protocol. Set group.protocol=classic")),
    74: Api("ListConfigResources", 1, 1, configs.list_resources),
    75: Api("DescribeTopicPartitions", 0, 0, cluster.pages),
    76: Api(REFUSED, 1, 1, _refuse("share groups")),
}
