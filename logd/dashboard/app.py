"""Every route."""

from http import HTTPStatus

import trio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from logd.broker.broker import Broker
from logd.dashboard import page
from logd.dashboard.appending import append
from logd.dashboard.exchange import Exchanges
from logd.dashboard.handling import reply
from logd.dashboard.probes import healthz, metrics
from logd.dashboard.reading import MAX_PAGES, read

routes = [
    Route("/topics/{topic}/records", read, methods=["GET"]),
    Route("/topics/{topic}/records", append, methods=["POST"]),
    Route("/healthz", healthz),
    Route("/metrics", metrics),
    *page.routes,
]


def create_app(broker: Broker) -> Starlette:
    app = Starlette(routes=routes, middleware=[Middleware(Exchanges)], exception_handlers={HTTPException: _no_route})
    app.router.redirect_slashes = False
    app.state.broker = broker
    app.state.pages = trio.CapacityLimiter(MAX_PAGES)
    return app


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    status = HTTPStatus(error.status_code)
    message = f"{status.phrase}: {request.method} {request.scope['path']!r:.200}. Records are at /topics/TOPIC/records."
    response = reply({"error": "NotFound" if status == 404 else "Invalid", "message": message}, status.value)
    response.headers.update(error.headers or {})
    return response
