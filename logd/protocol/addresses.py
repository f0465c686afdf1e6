"""Where a broker is."""

import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from logd.protocol.errors import Invalid

HOST = "127.0.0.1"
PORT = 7420


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    """From "host:port", "host", ":port" or "port"."""
    try:
        parts = urlsplit(f"//:{text}" if text.isdigit() else f"//{text}")
        if text and parts.netloc.lstrip(":") == text.lstrip(":") and not re.search(r"[@\s]", text):
            host = parts.hostname or HOST
            return Address(host.encode("idna").decode(), PORT if parts.port is None else parts.port)
    except ValueError:
        pass
    raise Invalid(f"{text!r:.80} is not an address. Write it as host:port, such as {HOST}:{PORT}.")


def parse_url(url: str | None) -> list[Address]:
    """The addresses of `url`, else of LOGD_URL, else the default."""
    url = url or os.environ.get("LOGD_URL") or f"logd://{HOST}:{PORT}"
    scheme, _, addresses = url.strip().partition("://")
    if scheme.lower() != "logd":
        raise Invalid(f"{url!r:.80} is not a broker's URL. Write it as logd://host:port.")
    return [parse_address(each.strip()) for each in addresses.rstrip("/").split(",")]
