"""Entries about tokens."""

from logd.protocol.tokens import TokenInfo
from logd.state.entries.change import Change
from logd.state.model import State


class Granted(Change):
    digest: str
    token: TokenInfo

    def apply(self, state: State) -> None:
        state.tokens[self.digest], state.guarded = self.token, True


class Revoked(Change):
    digest: str

    def apply(self, state: State) -> None:
        del state.tokens[self.digest]
