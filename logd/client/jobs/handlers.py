"""Refusing a handler that would return without having run."""

import inspect

from logd.protocol.errors import Invalid


def check(handler: object, blocking: bool) -> None:
    if not callable(handler):
        raise Invalid(f"handler must be a function that takes a job, not {type(handler).__name__}.")
    if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise Invalid("A handler must not be a generator, since calling one runs none of it.")
    if blocking and inspect.iscoroutinefunction(handler):
        raise Invalid("This handler is async. Use it with logd.connect_async(), and await log.work(...).")


def check_result(result: object) -> None:
    """For a handler that hides what it is, such as a lambda."""
    if inspect.isawaitable(result):
        if inspect.iscoroutine(result):
            result.close()
        raise Invalid("The handler returned something to await. Use logd.connect_async() for it.")
