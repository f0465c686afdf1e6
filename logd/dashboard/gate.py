"""Who may be heard at all: no other site's page, and nobody without a token once one is needed.

Rights are not checked here. The broker does that, for each operation that a handler asks of it.
"""

import ipaddress
from urllib.parse import urlsplit

from starlette.requests import Request

from logd.dashboard.handling import secret_of
from logd.protocol.errors import Denied
from logd.state.access import digest, identify
from logd.state.model import State

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}


def admit(request: Request, state: State) -> None:
    headers, path = request.headers, request.scope["path"]
    host = headers.get("host", "")
    # Another site can point its own name at this machine. Where tokens are needed, its page has none.
    if not state.guarded and not _is_loopback(host):
        raise Denied(
            f"This broker has no tokens, so it answers only as localhost or a loopback address, not as {host!r:.80}. "
            "To reach it by another name, run: logd token create",
            "broker",
        )
    if _is_foreign(request, host) and not _opens_the_page(request):
        raise Denied("Another site's page cannot use this broker.", "broker")
    if state.guarded and not is_public(path):
        if not (secret := secret_of(request)):
            raise Denied('This broker needs a token, as "Authorization: Bearer TOKEN". To make one: logd token create')
        identify(state, digest(secret))


def is_public(path: str) -> bool:
    """The page's own files hold no data, and it must load in order to ask for a token."""
    return path in ("/", "/healthz", "/favicon.ico") or path.startswith("/static/")


def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _is_foreign(request: Request, host: str) -> bool:
    """An origin's scheme is left out, since a proxy may have ended the TLS."""
    origin = request.headers.get("origin")
    if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
        return True
    return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


def _opens_the_page(request: Request) -> bool:
    how = request.headers.get("sec-fetch-mode"), request.headers.get("sec-fetch-dest")
    return (request.method, request.scope["path"]) == ("GET", "/") and how == ("navigate", "document")
