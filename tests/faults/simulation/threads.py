"""Threads as greenlets, so that the seed decides where each one is overtaken."""

from concurrent.futures import Future

import trio
from greenlet import getcurrent, greenlet


class _Thread(greenlet):
    pass


def in_thread():
    return isinstance(getcurrent(), _Thread)


def rest(seconds, cancellable=False):
    """In a thread, let the event loop and the other threads go on."""
    if in_thread():
        getcurrent().parent.switch((seconds, cancellable))


async def run_sync(function, *arguments, **_):
    """As trio's, which is cancelled only before it begins, or where the function asks."""
    await trio.lowlevel.checkpoint()
    thread = _Thread(function)
    outcome = thread.switch(*arguments)
    while not thread.dead:
        seconds, cancellable = outcome
        try:
            with trio.CancelScope(shield=not cancellable):
                await trio.sleep(seconds)
        except trio.Cancelled as cancelled:
            outcome = thread.throw(cancelled)
        else:
            outcome = thread.switch()
    return outcome


class Executor:
    """A pool that does its work at once."""

    def __init__(self, *_):
        pass

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def shutdown(self, **_):
        pass
