"""Joining, syncing, staying in and leaving a group."""

from logd.kafka import consumers
from logd.kafka.caller import Caller, Steps, ask, attempt, pause
from logd.kafka.codec import Message, Reply
from logd.kafka.codes import OF_GROUPS, Code, Refusal, failure
from logd.protocol import internal as op
from logd.protocol.errors import Conflict, Error, Invalid
from logd.protocol.limits import MAX_METADATA
from logd.protocol.names import check_name
from logd.state.generations.phases import current, is_stale, seats
from logd.state.shard import logger

SESSION_MS = range(1000, 1_800_001)
_AT_A_TIME = 0.5  # each wait is also a sign of life, since a client sends none while it waits
_GATHERING = 0.5  # for a first member to learn its topics' partitions, and for others that start with it to arrive


def join(caller: Caller, request: Message) -> Steps[Reply]:
    id, instance = request.member_id, request.group_instance_id
    try:
        name, kind, seat = check_name("group", request.group_id), request.protocol_type, _seat(caller, request)
        if not id and instance is None and caller.version >= 4:
            id = yield from ask(op.Invite(name, kind, seat))
            raise Refusal(Code.MEMBER_ID_REQUIRED)
        topics = consumers.subscribed(next(iter(seat.protocols.values()), b"")) if kind == consumers.CONSUMER else []
        first = name not in (groups := caller.shard.state.groups) or not groups[name].members
        entered = yield from ask(op.Enter(name, id, instance, kind, seat, topics))
        id = entered.member
        if first and topics:
            yield from pause(min(_GATHERING, max(seat.rebalance_ms, 0) / 10_000))
        while not (yield from ask(op.AwaitGeneration(name, id, instance), _AT_A_TIME)):
            pass
    except Error as error:
        caller.habits.failed_in_rebalance(error)
        if isinstance(error, Conflict | Invalid):  # the reply has no room for the reason
            logger.warning("Refused a Kafka client at %s. %s", caller.host, error)
        return {"member_id": id, "protocol_name": None, **failure(error, OF_GROUPS)}
    return _joined(caller, name, entered)


def sync(caller: Caller, request: Message) -> Steps[Reply]:
    group = caller.shard.state.groups.get(request.group_id)
    readable = group is not None and current(group).kind == consumers.CONSUMER
    try:
        if caller.version >= 5 and None in (request.protocol_type, request.protocol_name):
            raise Refusal(Code.INCONSISTENT_GROUP_PROTOCOL)
        if sum(len(each.assignment) for each in request.assignments) > MAX_METADATA:
            raise Refusal(Code.MESSAGE_TOO_LARGE)
        shares = {
            each.member_id: op.Share(each.assignment, consumers.assigned(each.assignment) if readable else [])
            for each in request.assignments
        }
        assign = op.Assign(*_who(request), request.generation_id, request.protocol_type, request.protocol_name, shares)
        while (share := (yield from ask(assign, _AT_A_TIME))) is None:
            pass
    except Error as error:
        caller.habits.failed_in_rebalance(error)
        return failure(error, OF_GROUPS)
    caller.habits.finished_rebalance()
    group = caller.shard.state.groups[request.group_id]
    if readable and is_stale(group, request.member_id):
        share = op.Share(consumers.assignment([]))
    generation = current(group)
    return {"protocol_type": generation.kind, "protocol_name": generation.protocol, "assignment": share.data}


def heartbeat(caller: Caller, request: Message) -> Steps[Reply]:
    try:
        yield from ask(op.Stay(*_who(request), request.generation_id))
    except Error as error:
        return failure(error, OF_GROUPS)
    return {}


def leave(caller: Caller, request: Message) -> Steps[Reply]:
    if not request.group_id:
        return {"error_code": Code.INVALID_GROUP_ID}
    if caller.version < 3:
        return failure((yield from attempt(ask(op.Depart(request.group_id, request.member_id, None)))))
    members = []
    for each in request.members:
        error = yield from attempt(ask(op.Depart(request.group_id, each.member_id, each.group_instance_id)))
        members.append({"member_id": each.member_id, "group_instance_id": each.group_instance_id, **failure(error)})
    return {"members": members}


def _who(request: Message) -> tuple[str, str, str | None]:
    return check_name("group", request.group_id), request.member_id, request.group_instance_id


def _seat(caller: Caller, request: Message) -> op.Seat:
    session, protocols = request.session_timeout_ms, {each.name: each.metadata for each in request.protocols}
    if session not in SESSION_MS:
        raise Refusal(Code.INVALID_SESSION_TIMEOUT)
    if sum(len(name) + len(data) for name, data in protocols.items()) > MAX_METADATA:
        raise Refusal(Code.MESSAGE_TOO_LARGE)
    rebalance = request.rebalance_timeout_ms if caller.version else session
    return op.Seat(request.group_instance_id, caller.host, session, rebalance, protocols, stale=caller.habits.stale)


def _joined(caller: Caller, name: str, entered: op.Entered) -> Reply:
    group = caller.shard.state.groups[name]
    generation = current(group)
    reply = {
        "generation_id": generation.number,
        "protocol_type": generation.kind,
        "protocol_name": generation.protocol,
        "leader": generation.leader,
        "member_id": entered.member,
    }
    if generation.leader != entered.member:
        return reply
    if entered.replaced and caller.version < 9:  # it cannot be told to lead without assigning
        return reply | {"leader": entered.replaced}
    members = [
        {"member_id": id, "group_instance_id": seat.instance, "metadata": seat.protocols[generation.protocol or ""]}
        for id, seat in seats(group).items()
    ]
    return reply | {"members": members, "skip_assignment": entered.replaced is not None}
