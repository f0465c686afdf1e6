"""Finding the function that --handler names, and how it must be run."""

import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from logd import Job
from logd.client.jobs.handlers import check
from logd.protocol.errors import Invalid, NotFound, did_you_mean

Function = Callable[[Job], Any]

LOOPS = ("asyncio", "trio", "none")


def split(name: str) -> tuple[str, str]:
    module, _, function = name.partition(":")
    if not all(part.isidentifier() for part in f"{module}.{function}".split(".")):
        raise Invalid(f"{name!r:.80} is not a handler. For the function send in app/tasks.py, write app.tasks:send.")
    return module, function


def load(name: str, loop: str | None) -> tuple[Function, str]:
    """The function, and its event loop, which is "none" if it blocks. One that could not run a job is refused."""
    module_name, path = split(name)
    module = _import(module_name)
    function: Any = module
    for part in path.split("."):
        if not hasattr(function, part):
            raise NotFound(f'Module "{module_name}" has no "{path}".{did_you_mean(part, dir(function))}')
        function = getattr(function, part)
    check(function, blocking=False)
    try:
        inspect.signature(function, follow_wrapped=False).bind(None)
    except TypeError as error:
        raise Invalid(f'Handler "{name}" must take one argument, the job, but: {error}.') from None
    except ValueError:
        pass  # some built-in functions do not tell their signature
    if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
        if loop == "none":
            raise Invalid(f'Handler "{name}" is async, so it needs a loop. Leave out --loop none.')
        return function, loop or _loop_of(inspect.getmodule(function) or module)
    if loop is None and inspect.iscoroutinefunction(inspect.unwrap(function)):
        raise Invalid(f'A decorator hides whether "{name}" is async. Add --loop asyncio or trio, or none if it blocks.')
    return function, loop or "none"


def _import(name: str) -> ModuleType:
    sys.path.insert(0, os.getcwd())
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            hint = f' Leave out the ".py": {name[:-3]}.' if name.endswith(".py") else ""
            raise NotFound(f'There is no module "{name}" in {os.getcwd()} or for {sys.executable}.{hint}') from None
        failure = traceback.TracebackException.from_exception(error)
        machinery = __file__, importlib.__file__
        failure.stack[:] = [each for each in failure.stack if each.filename not in machinery and each.line]
        raise Invalid(f'Importing "{name}" failed, so no job was run.\n{"".join(failure.format()).rstrip()}') from None


def _loop_of(module: ModuleType) -> str:
    """By the module's own names, since libraries that support both loops import both."""
    used = {_package_of(value) for value in vars(module).values()} & {"asyncio", "trio"}
    if len(used) > 1:
        raise Invalid(f'Module "{module.__name__}" imports both asyncio and trio. Choose the handler\'s with --loop.')
    return used.pop() if used else "asyncio"


def _package_of(value: object) -> str:
    """`type` and not `isinstance`, which would wake a framework's lazy proxies."""
    if issubclass(type(value), ModuleType):
        return str(vars(value).get("__name__")).partition(".")[0]
    return str(value.__module__).partition(".")[0] if type(value) in (type, type(_package_of)) else ""
