"""Where a broker is."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from logd.protocol.errors import Invalid

HOST = "127.0.0.1"
PORT = 7420
KAFKA_PORT = 9092
HTTP_PORT = 7421


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Brokers(NamedTuple):
    addresses: list[Address]
    secure: bool

    def __str__(self) -> str:
        return f"{'logds' if self.secure else 'logd'}://{','.join(map(str, self.addresses))}"


def parse_address(text: str, port: int = PORT) -> Address:
    """From "host:port", "host", ":port" or "port"."""
    try:
        parts = urlsplit(f"//:{text}" if text.isdigit() else f"//{text}")
        if text and parts.netloc.lstrip(":") == text.lstrip(":") and not re.search(r"[@\s]", text):
            host = parts.hostname or HOST
            encoded = host.encode("idna").decode()
            if host.isascii() or re.fullmatch(r"[\w.-]+", encoded):  # normalising can bring in spaces and commas
                return Address(encoded, port if parts.port is None else parts.port)
    except ValueError:
        pass
    raise Invalid(f"{text!r:.80} is not an address. Write it as host:port, such as {HOST}:{PORT}.")


def parse_url(url: str | None) -> Brokers | Path:
    """The addresses or the folder of `url`, else of LOGD_URL, else the default."""
    url = url or os.environ.get("LOGD_URL") or f"logd://{HOST}:{PORT}"
    if url.lstrip().lower().startswith("file:"):
        return _parse_folder(url.partition(":")[2])
    scheme, _, addresses = url.strip().partition("://")
    if scheme.lower() not in ("logd", "logds"):
        raise Invalid(f"{url!r:.80} is not a broker's URL. Write it as logd://host:port, or as file:DIR for a folder.")
    if "@" in addresses:
        raise Invalid("A URL takes no secret, since URLs are shown and logged. Set LOGD_TOKEN instead.")
    return Brokers(
        [parse_address(each.strip()) for each in addresses.rstrip("/").split(",")], scheme.lower() == "logds"
    )


def _parse_folder(text: str) -> Path:
    """A path as it stands, or after "//" as `Path.as_uri` writes it. The result does not depend on a later chdir."""
    path = text
    if text.startswith("//"):
        uri = re.fullmatch(r"//(?:localhost)?(/.*)", text)
        path = unquote(uri[1], errors="surrogateescape") if uri else ""
    if not path.strip() or re.search(r"[\0-\x1f]", path):
        raise Invalid(f"{'file:' + text!r:.80} names no folder. Write it as file:relative/path or file:/absolute/path.")
    try:
        return Path(os.path.realpath(os.path.expanduser(path)))
    except OSError:
        raise Invalid(f"file:{text} is relative to a folder that no longer exists. Give the whole path.") from None
