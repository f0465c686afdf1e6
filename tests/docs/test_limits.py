"""docs/limits.md has the code's numbers, and all of them."""

import re
from pathlib import Path

from logd.dashboard import appending, connections, exchange, reading
from logd.kafka.fetch import MAX_REPLY
from logd.protocol import limits
from logd.protocol.erasure import MAX_KEYS
from logd.protocol.names import as_name
from logd.protocol.results import TopicSettings
from logd.state import appends
from logd.state.jobs.window import MAX_JOBS
from logd.state.shard import Shard
from segments.batch import MAX_BATCH
from segments.disk import Disk
from segments.record import MAX_TIME, to_datetime

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
UNITS = {"KiB": 2**10, "MiB": 2**20, "day": 86_400_000}


def stated():
    """Each row's numbers, by the words that it begins with."""
    rows = re.findall(r"^\| (.+?) \| ([^|]*\d[^|]*) \|", PAGE, re.MULTILINE)
    find = re.compile(r"(\d+(?:,\d{3})*) ?(KiB|MiB|day)?").findall
    return [(what, [int(n.replace(",", "")) * UNITS.get(u, 1) for n, u in find(cell)]) for what, cell in rows]


class Roomy(Disk):
    def space(self):
        return 2**40, 2**40


def test_the_page_has_every_limit_with_its_number(tmp_path):
    store = Shard(Roomy(tmp_path)).store
    left_free = 2**40 - store.room()
    store.close()
    rows = {
        "Connections": ["MAX_CONNECTIONS"],
        "Descriptors": ["SPARE_DESCRIPTORS"],
        "Time to send": ["HELLO_SECONDS"],
        "Silence in": ["STALL_SECONDS"],
        "Replies that a client": ["MAX_UNSENT"],
        "A client's requests": ["MAX_UNANSWERED"],
        "Partial": ["MAX_HELD"],
        "What a connection": ["ALLOWANCE"],
        "Replies that wait": ["MAX_UNRELEASED"],
        "A request": ["MAX_FRAME"],
        "`Hello`": ["MAX_HELLO"],
        "Items in a list": ["MAX_LIST"],
        "Items in all": ["MAX_KAFKA_ITEMS"],
        "Time that": ["MAX_WAIT_SECONDS"],
        "A fetch's": ["MAX_FETCH", MAX_REPLY],
        "A name": [len(as_name("n" * 1000))],
        "A record's id": ["MAX_ID"],
        "An error's": ["MAX_ERROR"],
        "Any other": ["MAX_TEXT"],
        "A record's time": [to_datetime(MAX_TIME).year],
        "A record's key": [TopicSettings().max_record_size, "MAX_RECORD_SIZE"],
        "Partitions": ["MAX_PARTITIONS"],
        "Ids remembered,": [TopicSettings().id_window, "MAX_ID_WINDOW"],
        "Age of": [appends.ID_AGE],
        "Producers remembered,": ["REMEMBERED_PRODUCERS"],
        "Silence of": [appends.PRODUCER_AGE],
        "Members of": ["MAX_MEMBERS"],
        "Workers": ["MAX_WORKERS"],
        "Jobs that": ["MAX_CAPACITY"],
        "Jobs of": [MAX_JOBS],
        "Batches": [appends.MAX_DELAYED],
        "Conditions": ["MAX_CONDITIONS"],
        "A Kafka member's": ["MAX_METADATA"],
        "Metadata": ["MAX_NOTE"],
        "Topics": ["MAX_TOPICS"],
        "Partitions in all": ["MAX_ALL_PARTITIONS"],
        "Groups": ["MAX_GROUPS"],
        "Offsets": ["MAX_OFFSETS"],
        "Members and": ["MAX_ALL_MEMBERS"],
        "Members' lists": ["MAX_GROUP_DATA"],
        "Ids remembered in": ["MAX_ALL_IDS"],
        "Producers remembered in": ["ALL_REMEMBERED_PRODUCERS"],
        "Tokens": ["MAX_TOKENS"],
        "A token's": ["MAX_PATTERNS"],
        "Rate limits": ["MAX_RATE_LIMITS"],
        "Free disk": [left_free],
        "HTTP connections": [connections.MAX_CONNECTIONS],
        "An idle": [connections.IDLE_SECONDS, exchange.EXCHANGE_SECONDS],
        "The URL": [connections.MAX_HEAD],
        "A body": [appending.MAX_LINES, appending.MAX_LINES_SIZE],
        "All bodies": [exchange.MAX_HELD],
        "Records in": [reading.MAX_RECORDS, reading.MAX_WAIT_SECONDS],
    }
    unused = {name: value for name, value in vars(limits).items() if re.fullmatch("[A-Z][A-Z_]+", name)}
    for (what, numbers), (start, sources) in zip(stated(), rows.items(), strict=True):
        assert what.startswith(start)
        assert numbers == [unused.pop(each, each) for each in sources], what
    assert not unused
    assert (MAX_BATCH, MAX_KEYS) == (limits.MAX_FRAME, limits.MAX_LIST), "each pair shares a row"
