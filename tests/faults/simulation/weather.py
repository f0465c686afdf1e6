"""The faults, and when they come. Each seed has its own mix, since one kind can hide what another would show."""

import trio

from logd.protocol import operations as op
from logd.protocol.erasure import Erase

_HOUR = 3_600_000


class Weather:
    def __init__(self, world):
        self._world, self._random = world, world.random
        self._storming = False
        self._lost_replies = self._random.choice([0, 0.01, 0.08])
        self._strays, self._ambushes = self._random.choice([0, 0.01, 0.04]), self._random.choice([0, 0.005, 0.02])
        self._desertions = self._random.choice([0, 0.15, 0.3])
        faults = [self._cut_power, self._end_at_step, self._fail, self._stop, self._fill, self._jump, self._cut]
        self._faults = [*faults, self._stall]
        self._weights = [self._random.choice([0, 1, 3]) * each for each in (1, 2, 1, 0.7, 0.5, 1, 2, 0.5)]
        self._weights[1] += 1

    async def run(self):
        self._storming = True
        pause = self._random.choice([0.15, 0.4, 1])
        while True:
            await trio.sleep(self._random.expovariate(1 / pause))
            self._random.choices(self._faults, self._weights)[0]()

    def clear(self):
        self._storming = False
        self._world.host.after_steps(None, None)
        self._world.host.fill(None)

    def on_start(self):
        if self._storming and self._random.random() < 0.25:
            self._random.choice([self._end_at_step, self._end_at_step, self._fail])()

    def on_request(self, sock, frame):
        """Chance alone would seldom strike while a rare request is in progress."""
        request, random = frame.request, self._random
        common = isinstance(request, op.Append | op.Commit | op.Report | op.Take | op.Enlist | op.Join)
        rare = not request.repeatable or isinstance(request, op.TopicChange | op.GroupChange | Erase)
        if not (self._storming and (common or rare)):
            return
        if random.random() < self._lost_replies:
            self._world.happened("replies lost")
            sock.peer.sever(random.choice([0, 0, 0.3]))
            sock.sever(self._noticing())
        elif isinstance(request, op.Take) and random.random() < self._desertions:
            self._world.happened("workers cut off")
            sock.peer.sever(random.choice([0.1, 0.3]))
            sock.sever()
        elif random.random() < self._ambushes * (10 if rare else 1):
            host = self._world.host
            host.after_steps(random.randrange(3), lambda _: host.end(power_cut=random.random() < 0.8))

    def on_send(self, sock, data):
        """A request may be held up, and arrive after its client has repeated it on another connection."""
        chance = 0.6 if b"returned" in data else 0.25 if b"failed" in data else self._strays
        if self._storming and self._random.random() < chance:
            self._world.happened("requests left to stray")
            sock.stall(self._random.choice([0.05, 0.5, 2]))
            sock.peer.sever()

    def _cut_power(self):
        self._world.host.end(power_cut=True)

    def _end_at_step(self):
        host, power_cut = self._world.host, self._random.random() < 0.85
        kind = self._random.choice([None, None, "name"])
        host.after_steps(self._random.randrange(8 if kind else 25), lambda _: host.end(power_cut), kind)

    def _fail(self):
        """A broker that goes on after a failed sync has lost data only if the power fails before a checkpoint."""
        host = self._world.host

        def fail(step):
            host.fail(step)
            host.after_steps(self._random.randrange(2, 12), lambda _: host.end(power_cut=True))

        host.after_steps(self._random.randrange(6), fail, self._random.choice(["write", "sync", "sync", "name"]))

    def _stop(self):
        self._world.host.stop()
        if self._random.random() < 0.5:
            self._end_at_step()

    def _fill(self):
        full = not self._world.host.disk.taken
        self._world.host.fill(self._random.choice([0, 0.05, 1, 3, 4.2]) if full else None)
        self._world.happened("full disks" if full else "disks freed")

    def _jump(self):
        by = self._random.choice([50, 2000, 6000, 6000, 20_000, _HOUR, 30 * _HOUR]) * self._random.choice([-1, 1, 1])
        self._world.jump(by)

    def _cut(self):
        """Either end may be the last to notice."""
        if sock := self._victim():
            sock.peer.sever(self._random.choice([0, 0, 0, 1]))
            self._world.happened("requests lost" if sock.arriving else "connections cut")
            sock.sever(self._noticing())

    def _stall(self):
        if sock := self._victim():
            self._world.happened("connections stalled")
            seconds = self._random.choice([0.3, 2, 9])
            for end in self._random.choice([[sock], [sock.peer], [sock, sock.peer]]):
                end.stall(seconds)

    def _victim(self):
        socks = list(self._world.network.connections.values())
        sending = [each for each in socks if each.arriving and each.arriving[0][1]]
        return self._random.choice(sending or socks) if socks else None

    def _noticing(self):
        return self._random.choice([0, 0, 0.02, 1])
