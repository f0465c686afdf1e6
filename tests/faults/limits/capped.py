"""A real broker that cannot have more than so much memory."""

import re
import resource
from pathlib import Path

from tests.processes import BrokerProcess

CAP = 768 * 2**20


class CappedBroker(BrokerProcess):
    """Past the cap its allocations fail, and `stop` finds their tracebacks."""

    def start(self, *options, **popen):
        super().start(*options, **popen)
        resource.prlimit(self.process.pid, resource.RLIMIT_DATA, (CAP, CAP))
        return self

    def memory(self, field="VmRSS"):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])

    def descriptors(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))


def with_descriptors(soft, hard=None):
    """For Popen's `preexec_fn`."""
    return lambda: resource.setrlimit(
        resource.RLIMIT_NOFILE, (soft, hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
