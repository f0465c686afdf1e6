"""What a translation works with. It is a generator that yields what it needs, and returns the reply."""

from collections.abc import Generator
from typing import Any, Final, TypeVar, final

from logd.kafka.codes import Code, Refusal
from logd.kafka.habits import Habits
from logd.protocol.addresses import Address
from logd.protocol.errors import Error
from logd.protocol.operations import DescribeGroups, Request, Right
from logd.protocol.tokens import TokenInfo
from logd.state.access import permit, require
from logd.state.model import Group, Topic
from logd.state.places import Place, place_of
from logd.state.shard import Shard

T = TypeVar("T")

NODE = 0  # this broker's id, which is the whole cluster
LEADER_EPOCH = 0  # so a partition's leader never changes


@final
class Step:
    """An operation that may wait for so long or, with none, a pause."""

    def __init__(self, operation: Request[Any] | None, seconds: float) -> None:
        self.operation: Final = operation
        self.seconds: Final = seconds


Steps = Generator[Step, Any, T]


def ask(operation: Request[T], seconds: float = 0.0) -> Steps[T]:
    result: T = yield Step(operation, seconds)
    return result


def pause(seconds: float) -> Steps[None]:
    yield Step(None, seconds)


def attempt(steps: Steps[object]) -> Steps[Error | None]:
    """For the many requests that tell of each item only whether it failed."""
    try:
        yield from steps
    except Error as error:
        return error
    return None


class Caller:
    """One connection. A translation looks at the shard through these methods, and changes it only by operations."""

    def __init__(self, shard: Shard, advertised: Address, host: str) -> None:
        self.shard = shard
        self.advertised = advertised
        self.host = host
        self.habits = Habits()
        self.credential: str | None = None
        self.client = ""  # this and the next two are of the request in hand
        self.token: TokenInfo | None = None
        self.version = 0
        self.held_back: dict[tuple[str, int], tuple[int, int, int]] = {}  # by partition: producer, epoch, sequence

    def topics(self) -> dict[str, Topic]:
        token = self.token
        return {
            name: each for name, each in self.shard.state.topics.items() if not token or token.covers("topic", name)
        }

    def groups(self) -> list[Group]:
        token = self.token
        return [each for each in self.shard.state.groups.values() if not token or token.sees(each.name, each.topics)]

    def group(self, name: str) -> Group | None:
        self.check(DescribeGroups(name))
        return self.shard.state.groups.get(name)

    def check(self, operation: Request[Any]) -> None:
        """Raise Denied unless the client could ask for this."""
        if self.token:
            permit(self.shard.state, self.token, operation)

    def place(self, topic: str, partition: int, right: Right | None, leader_epoch: int = -1) -> Place:
        require(self.token, right, "topic", topic)
        place = place_of(self.shard, topic, partition)
        if leader_epoch not in (-1, LEADER_EPOCH):
            raise Refusal(Code.UNKNOWN_LEADER_EPOCH if leader_epoch > LEADER_EPOCH else Code.FENCED_LEADER_EPOCH)
        return place
