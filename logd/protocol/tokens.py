"""Tokens: who may do what."""

from datetime import datetime
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from logd.protocol.operations import Name, Request, Right

EVERYTHING = ("*",)


class TokenInfo(Struct, frozen=True):
    name: str
    rights: tuple[Right, ...]
    topics: tuple[str, ...]  # patterns, as in a shell
    groups: tuple[str, ...]
    created: datetime

    @property
    def unrestricted(self) -> bool:
        return "*" in self.topics and "*" in self.groups

    def has(self, right: Right | None) -> bool:
        return right is None or right in self.rights or "admin" in self.rights

    def covers(self, kind: Literal["topic", "group"], name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in (self.topics if kind == "topic" else self.groups))

    def sees(self, group: str, topics: list[str]) -> bool:
        return self.has("read") and self.covers("group", group) and all(self.covers("topic", each) for each in topics)


class NewToken(Struct, frozen=True):
    info: TokenInfo
    secret: str  # the broker keeps only its hash

    def __repr__(self) -> str:
        return f"NewToken({self.info!r}, secret=...)"


class CreateToken(Request[NewToken]):
    """Create a token, with the rates that it may append at. From then on, every client needs one."""

    repeatable = False
    name: Name
    rights: tuple[Right, ...]
    topic_patterns: tuple[Name, ...] = EVERYTHING
    group_patterns: tuple[Name, ...] = EVERYTHING
    records: int | None = None
    bytes: int | None = None


class RevokeToken(Request[None]):
    """Delete a token, and end its connections."""

    repeatable = False
    name: Name


class DescribeTokens(Request[list[TokenInfo]]):
    """Every token, by name."""


Operation = CreateToken | RevokeToken | DescribeTokens
