"""What is fuzzed: a function whose arguments, as one msgpack array, are the input.

It returns what the parser made of them. Anything that it raises is a fault, so it catches the parser's own error.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, get_type_hints

import msgspec


class Target(NamedTuple):
    run: Callable[..., object]
    seeds: Callable[[], Iterable[tuple]]
    decode: Callable[[bytes], tuple]
    cost: int  # about how many runs of a small parser one of its runs is worth


def target(seeds, cost=1):
    def declare(run):
        types = [type for name, type in get_type_hints(run, include_extras=True).items() if name != "return"]
        return Target(run, seeds, msgspec.msgpack.Decoder(tuple[*types]).decode, cost)

    return declare


def attempt(errors, parse, *arguments):
    """The result, or the parser's own error in words."""
    try:
        return parse(*arguments)
    except errors as error:
        return Refusal(type(error).__name__, str(error))


class Refusal(NamedTuple):
    kind: str
    message: str
