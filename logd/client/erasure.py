"""Erasing keys: begin, then wait for as long as the broker says that it goes on."""

from collections.abc import Collection
from uuid import uuid4

from logd.client.bundle import Key, to_bytes
from logd.client.session import Flow, Session
from logd.protocol.erasure import MAX_KEYS, AwaitErasure, Erase, Receipt
from logd.protocol.errors import Invalid, Unavailable
from logd.protocol.names import check_name

_WAIT_SECONDS = 5


def erase(session: Session, topic: str, key: Key | Collection[Key], *, dry_run: bool = False) -> Flow[Receipt]:
    """Remove a key's records, jobs, dead letters and error texts from every file. Several keys cost one pass.

    This takes as long as it needs, whatever the client's timeout. Records that arrive after it begins are kept.
    """
    given = key if isinstance(key, list | tuple | set | frozenset) else [key]
    keys = [to_bytes("key", each) for each in given]
    if not 0 < len(keys) <= MAX_KEYS:
        raise Invalid(f"Give 1 to {MAX_KEYS:,} keys to erase at a time.")
    topic, ticket = check_name("topic", topic), uuid4().hex
    try:
        yield from session.ask(Erase(topic, ticket, keys, dry_run))
        while True:
            call = session.call(AwaitErasure(topic, ticket), wait=_WAIT_SECONDS)
            try:
                yield call
            finally:
                session.cancel(call)
            if receipt := call.result():
                return receipt
    except Unavailable as error:
        if dry_run:
            raise
        raise Unavailable(f"{error} The erasure may be incomplete: run it again.") from None
