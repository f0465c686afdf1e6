"""Steering the C library's allocator, in a process that is the broker's own."""

import ctypes

import trio

_LARGE_BLOCK = 12 * 1024 * 1024
_TRIM_SECONDS = 5


def keep_large_blocks() -> None:
    """Freeing one large block makes glibc keep blocks of up to that size, and not map new pages for each reply."""
    bytes(_LARGE_BLOCK)


async def give_back() -> None:
    """By itself glibc returns only the end of its heap, so the gaps between long-lived blocks would add up."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        await trio.sleep(_TRIM_SECONDS)
        await trio.to_thread.run_sync(trim, 0)
