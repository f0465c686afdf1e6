"""A PostgreSQL server of one's own, which listens only on a Unix socket in a private folder."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg


@contextmanager
def postgresql(*settings: str) -> Iterator[str]:
    """Gives a connection string. Each setting is NAME=VALUE."""
    with tempfile.TemporaryDirectory(prefix="logd-pg-") as folder:
        popen: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            popen |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        programs, output = _programs(), Path(folder, "output")
        initdb = [programs / "initdb", "--no-sync", "--auth=trust", "--username=logd", "--locale=C", "-EUTF8", "data"]
        subprocess.run(initdb, check=True, **popen)
        command = [programs / "postgres", "-D", "data", "-k", folder, "-h", "", *(f"--{each}" for each in settings)]
        with output.open("w") as log, subprocess.Popen(command, stderr=log, **popen) as server:
            try:
                address = f"host={folder} port=5432 user=logd dbname=postgres"
                if not _answers(address, server):
                    raise RuntimeError(f"PostgreSQL did not start:\n{output.read_text()}")
                yield address
            finally:
                server.send_signal(signal.SIGQUIT)


def _programs() -> Path:
    if initdb := shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None):
        return Path(initdb).resolve().parent
    raise RuntimeError("PostgreSQL is not installed. Install it, or put its initdb on PATH.")


def _answers(address: str, server: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + 30
    while server.poll() is None and time.monotonic() < deadline:
        try:
            psycopg.connect(address).close()
            return True
        except psycopg.OperationalError:
            time.sleep(0.02)
    return False
