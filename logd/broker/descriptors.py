"""Sharing the process's file descriptors, so that connections never leave the data folder without any."""

import resource
from contextlib import suppress

from logd.protocol.limits import MAX_CONNECTIONS, SPARE_DESCRIPTORS

_ENOUGH = MAX_CONNECTIONS + SPARE_DESCRIPTORS
_MOST_ON_MACOS = 10_240  # whatever its hard limit says


def take_enough() -> None:
    """Raise the soft limit, as far as the system allows."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for wanted in _ENOUGH, hard, _MOST_ON_MACOS:
        if _allowed() < wanted <= _ENOUGH:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def spare() -> int:
    """Those that are kept for files and for HTTP."""
    return min(_allowed() // 2, SPARE_DESCRIPTORS)


def for_connections() -> int:
    return _allowed() - spare()


def _allowed() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _ENOUGH if soft == resource.RLIM_INFINITY else min(soft, _ENOUGH)
