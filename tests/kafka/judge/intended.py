"""Where logd answers otherwise than Kafka on purpose."""

from tests.kafka.judge.differences import Intended


def because(reason, *cases, path="*", **values):
    return [Intended(case, path, reason, **values) for case in cases]


INTENDED = [
    *because(
        "A topic keeps its records forever by default.", "*", path="*/retention.ms/value", kafka="604800000", logd="-1"
    ),
    *because(
        "Segments are smaller by default.", "*", path="*/segment.bytes/value", kafka="1073741824", logd="128000000"
    ),
    *because("The default is a round 1 MiB.", "*", path="*/max.message.bytes/value", kafka="1048588", logd="1048576"),
    *because("A value that equals the default is told as the default.", "*", path="*/config_source", kafka=1, logd=5),
    *because(
        "A topic that is only compacted has no retention. Kafka shows one that has no effect.",
        "DescribeConfigs: *",
        path="*/retention.*/value",
        logd="-1",
    ),
    *because("Topics inherit no settings from the broker.", "DescribeConfigs: synonyms", path="*/synonyms/*"),
    *because(
        "A malformed batch is refused with its cause, where Kafka stores it, mends it or has another code.",
        *(f"Produce: {each}" for each in ("log append time", "magic 3", "trailing bytes", "offsets out of order*")),
        *(f"Produce: {each}" for each in ("length too small", "not really gzip", "unknown codec", "transactional")),
        path="*/error_code",
        logd=87,
    ),
    *because(
        "So nothing of it is stored.",
        *(f"ListOffsets: after {each}" for each in ("log append time", "trailing bytes", "offsets out of order")),
        logd=0,
    ),
    *because(
        "These do no harm, and logd's own clients may send them.",
        "*: *base offset not 0",
        "*: *timestamp far ahead",
        "Produce: zstd before version 7",
    ),
    *because("The limit is also on a record before compression.", "Produce: too large until compressed", logd=10),
    *because(
        "Clients use it only with an error that logd never sends.", "Produce: *", path="*/log_start_offset", logd=-1
    ),
    *because(
        "The message names the cause for the whole batch.", "Produce: compacted, no key", path="*/record_errors/*"
    ),
    *because("A retry gets the first reply again.", "Produce: *", path="*/log_append_time_ms", logd=-1),
    *because("There are no ACLs.", "*: authorized operations", path="*authorized_operations", logd=None),
    *because("A topic exists as soon as it is created.", "Metadata: first use*", path="*/error_code", kafka=3, logd=0),
    *because("A name must be safe in a command.", "*: *a leading dash*", path="*/error_code", logd=17),
    *because("The same for a group.", "JoinGroup: *", "OffsetCommit: empty group id", path="*error_code", logd=24),
    *because("So it has no offsets.", "OffsetFetch: empty group id", path="*/committed_offset", logd=-1),
    *because("Kafka confuses these names in its metrics.", "*: *an underscore where another has a dot"),
    *because("It would skip the records that come next.", "OffsetCommit: past the end", path="*/error_code", logd=1),
    *because(
        "An offset that was refused, or is negative, reads as none.",
        "OffsetFetch: after past the end",
        "OffsetFetch: after offset -5",
    ),
]
