"""A temporary folder and broker, where the demo runs real commands in view."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from logd.cli.output import show
from logd.protocol.addresses import HOST
from logd.protocol.errors import Error


class Stage:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder = folder
        self._cleanup = cleanup
        # The user's own settings must not lead the demo to their broker or their data.
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("LOGD_")}
        self._environment["LOGD_LISTEN"] = f"{HOST}:0"
        self._environment["LOGD_KAFKA"] = self._environment["LOGD_HTTP"] = "off"

    def tell(self, sentence: str) -> None:
        show("", f"# {sentence}")

    def bring(self, *names: str) -> None:
        for name in names:
            shutil.copy(Path(__file__).with_name(name), self.folder)

    def edit(self, name: str, old: str, new: str) -> None:
        show(f"  - {old}", f"  + {new}")
        (self.folder / name).write_text((self.folder / name).read_text().replace(old, new))

    def run(self, command: str, input: str = "", killed: bool = False) -> None:
        show(f"$ echo {shlex.quote(input)} | {command}" if input else f"$ {command}")
        process = self._start(command, subprocess.PIPE)
        show(*process.communicate(input)[0].splitlines())
        if process.returncode != (-signal.SIGKILL if killed else 0):
            raise Error(f"The demo stopped, because this failed: {command}")

    def start_broker(self) -> None:
        show("$ logd serve &")
        log = self.folder / "broker.log"
        with log.open("w") as file:
            self._broker = self._start("logd serve", file.fileno())
        while not (listening := re.search(r"Listening on (\S+) .*", log.read_text())):
            if self._broker.poll() is not None:
                raise Error(f"The demo's broker did not start. {log.read_text().strip()}")
            time.sleep(0.02)
        self._environment["LOGD_URL"] = listening[1]
        show(listening[0])

    def kill_broker(self) -> None:
        show(f"$ kill -9 {self._broker.pid}")
        self._broker.kill()
        self._broker.wait()

    def _start(self, command: str, output: int) -> subprocess.Popen[str]:
        words = shlex.split(command)
        process = subprocess.Popen(
            [sys.executable, *(words[1:] if words[0] == "python" else ["-m", *words])],
            cwd=self.folder,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process


@contextmanager
def open_stage() -> Iterator[Stage]:
    """However the block ends, no process and no file outlives it."""
    with TemporaryDirectory(prefix="logd-demo-") as folder, ExitStack() as cleanup:
        yield Stage(Path(folder), cleanup)
