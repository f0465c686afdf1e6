"""Records whose values are whole numbers, so that a gap, a repeat or a swap is plain to see."""

import threading
from itertools import islice

from tests.processes import until


def fill(log, topic, numbers, partitions=1):
    """Append the numbers, each as its own key too. A topic that does not exist gets that many partitions."""
    log.create_topic(topic, partitions=partitions)
    with log.producer(topic) as out:
        for number in numbers:
            out.send(number, key=number)


def numbers(records, count=None):
    """With `count`, the last record taken is left unprocessed, as after a `break`."""
    return [record.json() for record in islice(records, count)]


def consume(log, topic, group, **options):
    with log.consumer(topic, group=group, follow=False, **options) as records:
        return numbers(records)


def offsets(log, group):
    return [each.offset for each in log.group(group).partitions]


def owners(log, group):
    return [each.member for each in log.group(group).partitions]


class Follower:
    """Loops over a reader or a consumer in a thread, for as long as its block lasts."""

    def __init__(self, reader):
        self.records = []
        self.error = None
        self._reader = reader
        self._thread = threading.Thread(target=self._loop, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reader.stop()
        self._thread.join(30)
        assert not self._thread.is_alive(), "stop() did not end the loop"
        self._reader.close()

    @property
    def numbers(self):
        return numbers(self.records)

    def wait_for(self, count):
        until(lambda: len(self.records) >= count or self.error)
        assert self.error is None
        return self.numbers

    def _loop(self):
        try:
            for record in self._reader:
                self.records.append(record)
        except Exception as error:
            self.error = error
