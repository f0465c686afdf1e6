"""A proxy that delays frames and cuts connections at random."""

import random
import threading
import time
from collections import Counter
from functools import partial

from logd.client.session import SILENCE_SECONDS
from tests.relay import Proxy, end, forward
from tests.wire import framed


class Unreliable(Proxy):
    """`may_stray` tells which requests may reach the broker after their client has given the connection up."""

    def __init__(self, may_stray=lambda body: True):
        self.delay = 0  # the most seconds for which a frame is held
        self.cuts = 0  # the share of frames at which the connection ends
        self.stalls = 0  # how many more requests to hold for longer than a client waits
        self.stalled = set()
        self.done = Counter()
        self._may_stray = may_stray
        super().__init__()

    def passes(self, client, broker):
        astray = threading.Event()
        return partial(self._request, client, broker, astray), partial(self._reply, client, astray)

    def _request(self, client, broker, astray, body):
        if self.stalls > 0 and random.random() < 0.05:
            self.stalls -= 1
            self.stalled.add(client)
            time.sleep(SILENCE_SECONDS + 1.5)
            self.stalled.remove(client)
            self.done["connections stalled"] += 1
        if random.random() >= self.cuts / 2 or not self._may_stray(body):
            return self._pass(broker, body)
        self.done["requests that came after their connection was cut"] += 1
        astray.set()
        end(client)
        time.sleep(random.random() ** 2)
        forward(broker, body)
        time.sleep(random.random())  # the broker has yet to learn that the client is gone
        return False

    def _reply(self, client, astray, body):
        return astray.is_set() or self._pass(client, body)

    def _pass(self, target, body):
        if delay := self.delay:
            time.sleep(delay * random.random() ** 3)
            self.done["frames delayed"] += 1
        if random.random() >= self.cuts:
            return forward(target, body)
        self.done["frames torn by a cut"] += 1
        target.sendall(framed(body)[: random.randrange(len(body))])
        return False
