"""Three member processes are killed and frozen at random, and every row is there once."""

import random
import signal
import subprocess
import sys
from itertools import count

import pytest

from tests.database.books import at, fill
from tests.processes import until

_ROUND = 150  # records for each blow


class Crew:
    def __init__(self, virtual, books, kind, folder):
        self._command = [sys.executable, "-m", "tests.database.member", virtual.url, books.address, kind]
        self._virtual = virtual
        self._folder = folder
        self._members = [self._start() for _ in range(3)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for member in self._members:
            member.kill()
            member.wait()

    def kill(self, index):
        self._members[index].kill()
        assert self._members[index].wait() == -signal.SIGKILL, "a member failed by itself"
        self._members[index] = self._start()

    def freeze(self, index, meanwhile):
        """For long enough, on the broker's clock, that it loses its partitions."""
        self._members[index].send_signal(signal.SIGSTOP)
        self._virtual.run_for(9)
        meanwhile()
        self._members[index].send_signal(signal.SIGCONT)

    def wait_for(self, condition):
        def holds():
            assert all(member.poll() is None for member in self._members), "a member failed by itself"
            self._virtual.run_for(0.1)  # its clock stands still, so it would wait for ever for a member that is gone
            return condition()

        until(holds, 60)

    def _start(self):
        return subprocess.Popen(self._command, cwd=self._folder)


@pytest.mark.parametrize("kind", ["blocking", "async"])
@pytest.mark.parametrize(
    ("books", "seed", "blows"),
    [
        ("sqlite", 1, 3),
        pytest.param("sqlite", 2, 10, marks=pytest.mark.peers),
        pytest.param("postgres", 3, 10, marks=pytest.mark.peers),
    ],
    indirect=["books"],
)
def test_every_row_is_there_once(virtual, client, books, kind, seed, blows, pytestconfig):
    books.run("CREATE TABLE clearings (one INTEGER)")
    chance, numbers = random.Random(seed), count()

    def append(how_many):
        fill(client, "t", [next(numbers) for _ in range(how_many)], partitions=6)

    def rows(where="TRUE"):
        return len(books.numbers(where))

    def others_go_on():
        if not books.address.endswith(".db"):  # in SQLite the frozen member may have the only lock
            append(1)
            last = client.topic("t").records - 1
            crew.wait_for(lambda: rows(f"number = {last}") or locked(books))

    def strike(turn):
        victim = chance.randrange(3)
        crew.freeze(victim, others_go_on) if turn % 2 else crew.kill(victim)

    def strike_while(growing, by):
        for turn in range(blows):
            goal = turn * by + chance.randrange(by // 2)
            crew.wait_for(lambda goal=goal: rows(growing) >= goal)
            strike(turn + chance.randrange(2) * (turn > 1))
        crew.wait_for(lambda: (group := client.group("g")).lag == 0 and group.replay is None)

    append(0)
    client.create_group("g", topic="t")
    with Crew(virtual, books, kind, pytestconfig.rootpath) as crew:
        crew.wait_for(lambda: len(client.group("g").members) == 3)
        append(total := 2 * blows * _ROUND)
        strike_while("TRUE", 2 * _ROUND)
        assert books.numbers() == list(range(client.topic("t").records))
        client.replay("g", at(_ROUND), at(total - _ROUND))
        append(_ROUND)
        crew.wait_for(lambda: rows("replayed = 1"))
        virtual.restart()
        strike_while("replayed = 1", _ROUND)
    assert books.numbers() == list(range(client.topic("t").records))
    assert books.replayed() == list(range(_ROUND, total - _ROUND))
    assert books.run("SELECT count(*) FROM clearings") == [(1,)]


def locked(books):
    """Whether a member is frozen in the moment in which it has logd's own rows."""
    return books.run(
        "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE relation = 'logd_groups'::regclass "
        "AND state_change < now() - interval '1 second'"
    )
