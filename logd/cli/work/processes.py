"""Running a command for each job."""

import codecs
import errno
import os
import shutil
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from subprocess import PIPE

import trio

from logd import Error, Job, Retry
from logd.cli.output import reader_has_gone, visible
from logd.cli.work.environment import environment

_TAIL = 1500  # bytes, so that the whole error fits in a dead letter
_PIPEFUL = 1024 * 1024
_POLL_SECONDS = 0.02
_ADVICE = {
    errno.ENOEXEC: "A script needs a first line such as #!/bin/sh.",
    errno.ENOENT: "If it is a script, check the program that its first line names, and that the line has no CR.",
}


class Command:
    def __init__(self, arguments: Sequence[str], group: str) -> None:
        if not shutil.which(arguments[0]):
            raise Error(_why_not_found(arguments[0]))
        self._arguments = arguments
        self._group = group
        self._running = 0
        self.obstacle: Exception | None = None

    async def run(self, job: Job, stop: Callable[[], object], hand_back: Callable[[], object]) -> None:
        """Cancelling kills the command and its children.

        It is no fault of the job if the command cannot start, or has nobody to print to. That `obstacle` stops the
        worker, which hands the job back once the others have ended.
        """
        self._running += 1
        try:
            if await self._attempt(job):
                return
        finally:
            self._running -= 1
        stop()
        while self._running:
            await trio.sleep(_POLL_SECONDS)
        hand_back()
        await trio.sleep_forever()

    async def _attempt(self, job: Job) -> bool:
        """False at an obstacle."""
        with ExitStack() as stack:
            try:
                variables = stack.enter_context(environment(job, self._group))
                # A session of its own keeps a terminal's Ctrl-C away, and marks its children.
                process = await trio.lowlevel.open_process(
                    self._arguments, stdin=PIPE, stderr=PIPE, env=variables, start_new_session=True
                )
            except OSError as error:
                cause = f"{error.strerror}. {_ADVICE.get(error.errno or 0, '')}".rstrip()
                self.obstacle = Error(f'Cannot start "{self._arguments[0]}": {cause} Its job has spent no attempt.')
                return False
            tail = await _attend(process, job.value or b"")
        if code := process.returncode:
            if reader_has_gone():
                self.obstacle = BrokenPipeError()
                return False
            ending = f"exited with code {code}" if code > 0 else f"was ended by signal {-code}"
            raise Retry(f"The command {ending}: {tail}" if tail else f"The command {ending}.")
        return True


class _Messages:
    """A command's standard error, which is passed on and whose end is kept."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
        self._tail = b""

    @property
    def tail(self) -> str:
        cut = "…" if len(self._tail) > _TAIL else ""
        return cut + self._tail[-_TAIL:].decode(errors="replace").strip()

    async def follow(self, stream: trio.abc.ReceiveStream) -> None:
        async for data in stream:
            self.add(bytes(data))

    def add(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-_TAIL - 1 :]
        if sys.stderr.isatty():
            data = "\n".join(map(visible, self._decode(data).split("\n"))).encode()
        with suppress(OSError):  # jobs go on when nobody is listening
            sys.stderr.buffer.write(data)
            sys.stderr.buffer.flush()


async def _attend(process: trio.Process, value: bytes) -> str:
    """Until the command exits, though a child that it leaves behind may hold its pipes. Returns its last words."""
    assert process.stdin and isinstance(process.stderr, trio.lowlevel.FdStream)
    messages = _Messages()
    async with process.stdin, process.stderr:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_feed, process.stdin, value)
                nursery.start_soon(messages.follow, process.stderr)
                await process.wait()
                nursery.cancel_scope.cancel()
        except BaseException:
            _kill_session(process.pid)
            with trio.CancelScope(shield=True):
                await process.wait()
            raise
        with suppress(BlockingIOError):
            messages.add(os.read(process.stderr.fileno(), _PIPEFUL))
    return messages.tail


async def _feed(stream: trio.abc.SendStream, value: bytes) -> None:
    with suppress(trio.BrokenResourceError):  # a command need not read its input
        await stream.send_all(value)
    await stream.aclose()


def _kill_session(leader: int) -> None:
    """Children such as timeout(1) start a process group of their own, which /proc reveals where there is one."""
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    with suppress(OSError):
        for process in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                if os.getsid(process) == leader:
                    os.killpg(os.getpgid(process), signal.SIGKILL)


def _why_not_found(name: str) -> str:
    if os.path.isfile(name):
        advice = f"To allow it, run: chmod +x {name}" if os.sep in name else f"For the file here, write ./{name}"
        return f'"{name}" is not a command that can be run. {advice}'
    if " " in name:
        return f"There is no command \"{name}\". It runs without a shell, so leave out the quotes or use: sh -c '...'"
    return f'There is no command "{name}". Check its name, and PATH.'
