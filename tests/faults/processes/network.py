"""A proxy that delays frames and cuts connections at random."""

import random
import time
from collections import Counter
from functools import partial

from tests.relay import Proxy, end, forward
from tests.wire import framed


class Unreliable(Proxy):
    """`may_stray` tells which requests may reach the broker after their client has given the connection up."""

    def __init__(self, may_stray=lambda body: True):
        self.delay = 0  # the most seconds for which a frame is held
        self.cuts = 0  # the share of frames at which the connection ends
        self.done = Counter()
        self._may_stray = may_stray
        super().__init__()

    def passes(self, client, broker):
        return partial(self._pass, client, broker, "request"), partial(self._pass, broker, client, "reply")

    def _pass(self, source, target, what, body):
        if delay := self.delay:
            time.sleep(delay * random.random() ** 3)
            self.done["frames delayed"] += 1
        if random.random() >= self.cuts:
            return forward(target, body)
        if what == "request" and self._may_stray(body) and random.random() < 0.5:
            self._deliver_late(source, target, body)
        else:
            self.done[f"cuts in a {what}"] += 1
            target.sendall(framed(body)[: random.randrange(len(body))])
        return False

    def _deliver_late(self, client, broker, body):
        self.done["requests that came after their connection was cut"] += 1
        end(client)
        time.sleep(random.random() / 2)
        forward(broker, body)
