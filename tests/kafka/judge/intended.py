"""Where logd answers otherwise than Kafka on purpose."""

from tests.kafka.judge.differences import Intended

INTENDED = [
    Intended(
        "*",
        "*/configs/retention.ms/value",
        "A topic keeps its records forever unless it is told otherwise.",
        kafka="604800000",
        logd="-1",
    ),
    Intended(
        "*",
        "*/configs/segment.bytes/value",
        "Segments are smaller by default.",
        kafka="1073741824",
        logd="128000000",
    ),
]
