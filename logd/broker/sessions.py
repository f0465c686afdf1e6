"""Which members are still there. A member leaves when its connection closes or it falls silent.

Kafka's clients go on working while they reconnect, so those leave only by silence, of a length that they choose.
"""

from collections.abc import Callable
from dataclasses import dataclass

from logd.broker.calls import Peer
from logd.protocol.operations import SESSION_SECONDS
from logd.state import members
from logd.state.model import Member
from logd.state.shard import Shard

RETURN_SECONDS = 3  # after a restart, for members to reconnect and go on where they were


def drop_members(shard: Shard, has_ended: Callable[[str], bool], now: int) -> None:
    """Before serving: members that are known not to return are not waited for."""
    for group in list(shard.state.groups.values()):
        for id in list(filter(has_ended, group.members)):
            members.remove(shard, group.name, id, "its process ended", now)


@dataclass
class _Session:
    peer: Peer | None
    seconds_left: float


def _session(member: Member, peer: Peer | None, seconds: float) -> _Session:
    return _Session(None, member.seat.session_ms / 1000) if member.seat else _Session(peer, seconds)


class Sessions:
    """Time is counted in ticks, so that a broker which was itself paused does not blame its members."""

    def __init__(self, shard: Shard, clock: Callable[[], int]) -> None:
        self._shard = shard
        self._clock = clock
        self._sessions: dict[tuple[str, str], _Session] = {}
        self._by_peer: dict[Peer, dict[tuple[str, str], None]] = {}
        for group in shard.state.groups.values():
            for id, member in group.members.items():
                self._sessions[group.name, id] = _session(member, None, RETURN_SECONDS)
                members.set_absent(shard, group, id, True)

    def heard(self, group: str, member: str, peer: Peer) -> None:
        known = self._shard.state.groups.get(group)
        if known and member in known.members:
            self._forget((group, member))
            session = self._sessions[group, member] = _session(known.members[member], peer, SESSION_SECONDS)
            if session.peer:
                self._by_peer.setdefault(session.peer, {})[group, member] = None
            members.set_absent(self._shard, known, member, False)

    def tick(self, seconds: float) -> None:
        for key, session in list(self._sessions.items()):
            session.seconds_left -= seconds
            if session.seconds_left <= 0:
                self._end(key, "it fell silent")

    def closed(self, peer: Peer) -> None:
        for key in list(self._by_peer.get(peer, ())):
            self._end(key, "its connection closed")

    def _end(self, key: tuple[str, str], reason: str) -> None:
        self._forget(key)
        members.remove(self._shard, *key, reason, self._clock())

    def _forget(self, key: tuple[str, str]) -> None:
        if (session := self._sessions.pop(key, None)) and session.peer:
            del self._by_peer[session.peer][key]
            if not self._by_peer[session.peer]:
                del self._by_peer[session.peer]
