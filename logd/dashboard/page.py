"""The dashboard's routes.

Handlers are async, and use `ask`, `reply`, `json_body` and `parameters` from handling.py. Only "/" and "/static/..."
load without a token, and the policy in gate.py allows no inline script or style.
"""

from starlette.routing import BaseRoute

routes: list[BaseRoute] = []
