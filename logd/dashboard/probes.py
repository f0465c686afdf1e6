"""What machines poll: /healthz and /metrics."""

import trio
from starlette.requests import Request
from starlette.responses import Response

from logd.broker.broker import Broker
from logd.dashboard.handling import ask, reply
from logd.dashboard.metrics import CONTENT_TYPE, render
from logd.protocol.errors import Unavailable
from logd.protocol.health import Status

COMMIT_SECONDS = 2


async def healthz(request: Request) -> Response:
    """A nearly full disk is no failure here: a restart would not help, and reading and deleting must go on."""
    broker: Broker = request.app.state.broker
    durable = trio.Event()
    broker.commits.hold(trio.Event.set, durable)
    broker.later(0, broker.settle)
    with trio.move_on_after(COMMIT_SECONDS):
        await durable.wait()
        return reply({"commits": True, "appends": broker.shard.room > 0})
    raise Unavailable(f"The broker could not commit within {COMMIT_SECONDS} seconds. Check its disk and its log.")


async def metrics(request: Request) -> Response:
    return Response(render(await ask(request, Status())), media_type=CONTENT_TYPE)
