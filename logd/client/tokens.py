"""The requests that manage tokens."""

from collections.abc import Sequence
from typing import Any

from logd.client.session import Flow, Session
from logd.protocol import tokens as op
from logd.protocol.names import check_name
from logd.protocol.operations import Right
from logd.protocol.tokens import NewToken, TokenInfo
from logd.protocol.units import Size, parse_size


def create_token(
    session: Session,
    name: str,
    rights: Right | Sequence[Right],
    *,
    topic: str | Sequence[str] = "*",
    group: str | Sequence[str] = "*",
    records: int | None = None,
    bytes: Size | None = None,
) -> Flow[NewToken]:
    """Create a token, for the topics and groups that match the patterns. From then on, every client needs one."""
    rate = None if bytes is None else parse_size(bytes)
    return session.ask(
        op.CreateToken(check_name("token", name), _each(rights), _each(topic), _each(group), records, rate)
    )


def revoke_token(session: Session, name: str) -> Flow[None]:
    """Delete a token, and end its connections."""
    return session.ask(op.RevokeToken(check_name("token", name)))


def tokens(session: Session) -> Flow[list[TokenInfo]]:
    """Every token, without its secret."""
    return session.ask(op.DescribeTokens())


def _each(given: str | Sequence[str]) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
