"""Logging in: SASL's PLAIN mechanism, with a token as the password."""

from logd.kafka.caller import Caller
from logd.kafka.codec import Message, Reply
from logd.kafka.codes import Code
from logd.protocol.errors import Denied
from logd.state.access import digest, identify
from logd.state.shard import logger

_MECHANISM = "PLAIN"


def handshake(caller: Caller, request: Message) -> Reply:
    code = 0 if request.mechanism == _MECHANISM else Code.UNSUPPORTED_SASL_MECHANISM
    return {"error_code": code, "mechanisms": [_MECHANISM]}


def authenticate(caller: Caller, request: Message) -> Reply:
    """The user's name is not looked at."""
    caller.credential = digest(request.auth_bytes.rpartition(b"\0")[2].decode(errors="replace"))
    try:
        identify(caller.shard.state, caller.credential)
    except Denied as denial:
        logger.warning("Refused a Kafka client at %s. %s", caller.host, denial)
        return {"error_code": Code.SASL_AUTHENTICATION_FAILED, "error_message": str(denial)}
    return {"error_message": None}
