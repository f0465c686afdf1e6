"""The 64 bytes that every file starts with: its kind, its format version and whose it is."""

import struct

from crc32c import crc32c

from segments.errors import Unusable

VERSION = 1
SIZE = 64

_FIELDS = struct.Struct(">16sI16sIq12x")


def header(kind: str, topic: str = "", partition: int = 0, base: int = 0) -> bytes:
    fields = _FIELDS.pack(f"logd {kind}".encode(), VERSION, bytes.fromhex(topic), partition, base)
    return fields + crc32c(fields).to_bytes(4)


def refuse_newer(data: bytes, path: str) -> None:
    """Raise if `data` starts with an intact header of a later format."""
    fields = data[: _FIELDS.size]
    if len(data) >= SIZE and data[_FIELDS.size : SIZE] == crc32c(fields).to_bytes(4):
        version = _FIELDS.unpack(fields)[1]
        if version > VERSION:
            raise Unusable(f"{path} has format {version}, and this logd reads format {VERSION}. Upgrade logd.")
