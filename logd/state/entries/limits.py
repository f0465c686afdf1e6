"""Entries about backlogs and rates."""

from logd.protocol.results import RateLimit
from logd.state.entries.change import Change
from logd.state.model import (
    Allowance,
    State,
)


class Excused(Change):
    """A group has come closer to catching up."""

    group: str
    topic: str
    allowance: Allowance

    def apply(self, state: State) -> None:
        allowances = state.groups[self.group].allowances
        if self.allowance.records:
            allowances[self.topic] = self.allowance
        else:
            del allowances[self.topic]


class Limited(Change):
    tenant: str
    limit: RateLimit | None

    def apply(self, state: State) -> None:
        if self.limit:
            state.limits[self.tenant] = self.limit
        else:
            del state.limits[self.tenant]
