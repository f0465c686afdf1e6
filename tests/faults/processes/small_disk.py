"""A small file system that really fills, and that no other program sees."""

import errno
import os
import shutil
import subprocess
from pathlib import Path


class SmallDisk:
    """It is mounted in the namespace of a process that only waits, is reached through that one, and goes with it."""

    def __init__(self, mount_point, size):
        mount_point.mkdir()
        script = 'mount -t tmpfs -o size="$1" tmpfs "$2" && echo mounted && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", size, mount_point]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), "This needs Linux, with user namespaces allowed."
        self.root = Path(f"/proc/{self._holder.pid}/root{mount_point.resolve()}")

    def fill(self):
        """In one step, or it would also take the reserve that the broker gives up on finding the disk full."""
        with (self.root / "ballast").open("ab") as ballast:
            while free := shutil.disk_usage(self.root).free:
                try:
                    os.posix_fallocate(ballast.fileno(), ballast.tell(), free)
                    return
                except OSError as error:  # the broker has just taken some
                    if error.errno != errno.ENOSPC:
                        raise

    def free(self):
        (self.root / "ballast").unlink(missing_ok=True)

    def close(self):
        self._holder.communicate()
