"""What `logd append` reads."""

import io
import json
from typing import Annotated, Literal

from msgspec import Meta, Struct

from logd.cli.formats import FORMATS
from logd.cli.formats.entry import Rules
from logd.cli.formats.times import Times
from logd.cli.source import Source
from logd.protocol.errors import Invalid
from tests.faults.fuzzing.target import attempt, target
from tests.faults.fuzzing.targets.words import ZONES

Line = Annotated[int, Meta(ge=1)]
Unit = Literal["s", "ms", "excel"] | None
Order = Literal["dmy", "mdy", "ymd"] | None


class Options(Struct, array_like=True):
    """As far as the command lets them through."""

    format: Literal["lines", "jsonl", "csv", "envelope"] | None
    key: Literal["k", "a.b"] | None = None
    time: Literal["at"] | None = None
    separator: Literal[",", ";", "\t", " "] | None = None
    header_line: Line | None = None
    columns: bool = False
    from_line: Line = 1
    encoding: Literal["utf-8", "utf-16", "cp1252", "utf-7"] | None = None


class _Pipe(io.BytesIO):
    def __init__(self, reads):
        super().__init__()
        self._reads = filter(None, reads)

    def read1(self, _):
        return next(self._reads, b"")


def _files():
    objects = [b'{"k": "\\u00e9", "at": "2027-03-01", "a": {"b": 1.50}}\n', b'{"K":1,"at":1e3}\r\n\n[{\n']
    for options in Options(None), Options("jsonl"), Options("jsonl", "k", "at"), Options("lines", "a.b", from_line=2):
        yield objects, options
    yield [b"[" * 20_000], Options("jsonl")
    table = [b'Report\n\nk,at,n\n,day,kg\nana,2027-03-01,"1,', b'5"\n"b\n""o",9 Mar 2027,2\nc,1/1/27,3\nTotal,,3\n']
    for options in Options(None), Options("csv"), Options("csv", "k", "at", ",", 3, from_line=5):
        yield table, options
    yield [b"sep=;\nk; at\n1; 2\nat; k\n"], Options("csv", encoding="cp1252")
    yield ["a\tb\né\t2\n".encode("utf-16")], Options("csv", "k", None, "\t", 1, True, encoding="utf-16")
    yield [b"+AOk-,1\n"], Options("csv", columns=True, encoding="utf-7")
    envelope = {"partition": 1, "time": "2027-03-01T00:00:00Z", "key": "k", "value_base64": "/w=="}
    for headers in {"headers": {"a": "b", "c": None}}, {"headers_base64": [["/w==", None]]}:
        yield [json.dumps(envelope | headers).encode()], Options("envelope")


@target(_files, cost=2)
def files(reads: list[bytes], options: Options):
    columns = ["k", "at"] if options.columns else None
    how = options.separator, options.header_line, columns, options.format
    rules = Rules(None, options.key, options.time, options.key, None, Times(ZONES[1], "s", None), *how)
    source = Source(_Pipe(reads), options.encoding, options.from_line, 32 * 1024, "that is the limit.")
    entries = []

    def read():
        for each in FORMATS[options.format or "lines"].entries(source, rules):
            assert options.from_line <= each.first <= each.last and (not entries or entries[-1][1] < each.first)
            if options.format in ("csv", "jsonl"):
                attempt(RecursionError, lambda value: json.loads(value, parse_int=str), each.value)
            entries.append((each.first, each.last, each.value, each.key, each.time, each.id, each.partition))

    return attempt(Invalid, read), entries


def _times():
    for text in (
        "2027-03-28T02:30:00",
        "Tue 9th of March 2027 6:30:01,5 p.m. UTC+1",
        "0001-01-01 0:00",
        "20270309T1830Z",
    ):
        yield [text], None, None, 1
    yield ["03/04/27", "13/04/2027", "04/13/2027"], None, "dmy", 0
    yield ["20270309"], None, "ymd", 2
    for unit in "s", "ms", "excel":
        yield ["46000,5", "-1.5E+10", "1800000000"], unit, None, 3


@target(_times)
def times(texts: list[str], unit: Unit, order: Order, zone: int):
    reader = Times(ZONES[zone % len(ZONES)], unit, order)
    return [attempt(Invalid, reader.read, text, "at") for text in texts]
