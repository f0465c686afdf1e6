"""Which clients the broker must still count as members."""

import math

_SILENCE = 7500  # a little under the time after which it may give up on one


class Presence:
    def __init__(self):
        self._heard = {}
        self._lost = {}
        self.last_loss = -math.inf

    def heard(self, client, at):
        if at - self._heard.get(client, at) > _SILENCE:
            self.lose(client, at - 1)
        self._heard[client] = max(at, self._heard.get(client, at))

    def lose(self, client, at):
        self.last_loss = max(at, self.last_loss)
        self._lost[client] = max(at, self._lost.get(client, at))

    def since(self, client, then, now):
        """Whether it has been there all the time from `then`."""
        return then > self._lost.get(client, -math.inf) and now - self._heard.get(client, -math.inf) < _SILENCE
