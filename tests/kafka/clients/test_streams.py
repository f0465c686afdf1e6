"""A Kafka Streams word count, which keeps its state in topics that it creates."""

from collections import Counter

from tests.kafka.clients.brokers import started
from tests.kafka.clients.catalogue import PEER, WORD_COUNT
from tests.kafka.clients.records import START, Entry
from tests.kafka.clients.running import Program, wait

pytestmark = PEER

TOPIC, APPLICATION = "sayings", "word-count"
SAYINGS = "a-penny-saved-is-a-penny-earned", "time-is-money", "money-talks", "in-for-a-penny-in-for-a-pound"
ENTRIES = [Entry(f"key-{n}", saying, START + n) for n, saying in enumerate(SAYINGS * 10)]
WORDS = Counter(word for entry in ENTRIES for word in entry.value.split("-"))


def test_the_counts_are_right_after_a_crash_of_the_broker_and_after_losing_the_local_state(tmp_path):
    def counter(state):
        # Streams sends its counts on when it commits, by default every 30 seconds.
        settings = {"application.id": APPLICATION, "state.dir": tmp_path / state, "commit.interval.ms": 500}
        # Its consumers do not leave their group by default, so a successor would wait for their sessions to end.
        return Program(WORD_COUNT, "count", broker, TOPIC, {**settings, "group.instance.id": "only"})

    def wait_for_counts(program, rounds):
        """And for the commits, since at-least-once counts again whatever was not committed."""
        expected = {word: rounds * count for word, count in WORDS.items()}
        wait(lambda: {each.key: int(each.value) for each in broker.read(f"{TOPIC}-counts")} == expected, program)
        broker.wait_for_commit(APPLICATION, TOPIC, rounds * len(ENTRIES), program)
        broker.wait_for_commit(APPLICATION, f"{APPLICATION}-words-repartition", rounds * WORDS.total(), program)

    with started(tmp_path / "broker") as broker:
        broker.append(TOPIC, ENTRIES)
        with counter("first") as program:
            wait_for_counts(program, 1)
            broker.process.kill()
            broker.process.start()
            broker.append(TOPIC, ENTRIES)
            wait_for_counts(program, 2)
            program.finish()
        with counter("second") as program:
            broker.append(TOPIC, ENTRIES)
            wait_for_counts(program, 3)
