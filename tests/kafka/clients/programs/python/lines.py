"""The line protocol, for the programs in Python."""

import os
import sys
import threading

HEADERS = [("source", b"bank")]

role, topic, *_settings = sys.argv[1:]
settings = dict(each.split("=", 1) for each in _settings)


def keywords():
    """The settings as kafka-python and aiokafka take them."""
    return {name.replace(".", "_"): int(value) if value.isdigit() else value for name, value in settings.items()}


def entries():
    for line in sys.stdin.buffer:
        key, value, time = line.split()
        yield key, value, int(time)


def end_of_input():
    """An event that is set when standard input ends."""
    ended = threading.Event()
    threading.Thread(target=lambda: (os.read(0, 1), ended.set()), daemon=True).start()
    return ended


def say(*words):
    line = " ".join(word.decode() if isinstance(word, bytes) else str(word) for word in words)
    os.write(1, f"{line}\n".encode())  # in one piece, since callbacks come on several threads


def say_partitions(event, partitions):
    say(event, *(each.partition for each in partitions))


def say_record(partition, offset, key, value, time, headers):
    say("record", partition, offset, key, value, time, ",".join(f"{name}={data.decode()}" for name, data in headers))


def fail(error):
    """Ends the program, from any thread."""
    print(repr(error), file=sys.stderr, flush=True)
    os._exit(1)
