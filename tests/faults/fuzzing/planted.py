"""Targets that are faulty on purpose. Each passes its seed, so the search has to find the fault."""

import ctypes
import logging
import sys
import time

from logd.protocol.names import is_name
from tests.faults.fuzzing.target import target


def _planted(fault):
    @target(lambda: [(5,)])
    def parse(number: int):
        return fault() if number == 2**32 else is_name(str(number))  # libFuzzer gives up unless it covers something

    return parse


def _swallow():
    try:
        {}[0]
    except KeyError:
        logging.getLogger("logd.broker").exception("A fault.")


def _spin():
    while True:
        pass


TARGETS = {
    "exception": _planted(lambda: [][0]),
    "swallowed": _planted(_swallow),
    "crash": _planted(lambda: ctypes.string_at(0)),
    "loop": _planted(_spin),
    "wait": _planted(lambda: time.sleep(100)),
    "allocation": _planted(lambda: len(bytes(2**30))),
    "difference": _planted(lambda: "atheris" in sys.modules),
    "sound": _planted(lambda: None),
}
