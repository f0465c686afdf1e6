"""A target: one `logd serve`, behind proxies, on a small disk and with few descriptors."""

import resource
import shutil
import signal
from collections import Counter
from contextlib import closing, contextmanager
from functools import partial

from segments.segment import FOLDER
from tests.faults.processes.broker_blows import BLOWS, DESCRIPTORS
from tests.faults.processes.crowd import Addresses
from tests.faults.processes.history import Trouble
from tests.faults.processes.network import Unreliable
from tests.faults.processes.small_disk import SmallDisk
from tests.faults.processes.trial import PATIENCE, Halted
from tests.processes import BrokerProcess, quick_to_start, until
from tests.relay import Proxy

DISK_SIZE = "64m"  # the journal takes a thirty-second of a disk, so this also makes checkpoints frequent
_OFFSET_COMMIT = b"\0\x08"  # in Kafka's protocol a late one moves the offset back, whatever the broker


@contextmanager
def one_broker(folder):
    with (
        closing(SmallDisk(folder / "disk", DISK_SIZE)) as disk,
        Unreliable() as native,
        Unreliable(lambda body: not body.startswith(_OFFSET_COMMIT)) as kafka,
        Proxy() as steady,
        closing(OneBroker(folder, disk, native, kafka, steady)) as target,
    ):
        target.start()
        yield target


class OneBroker:
    def __init__(self, folder, disk, native, kafka, steady):
        self.addresses = Addresses(native.url, kafka.address, steady.url)
        self.blows = BLOWS
        self.disk = disk
        self.native, self.kafka = native, kafka
        self.broker = None
        self.troubles = []
        self._proxies = native, kafka, steady
        self._folder = folder
        self._logged = Counter()

    @property
    def counts(self):
        return self._logged + self.native.done + self.kafka.done

    @property
    def segment_files(self):
        return len(list(self.broker.data.glob(f"{FOLDER}/*")))

    def launch(self):
        """Each time on new ports, since another program may have been given the old ones."""
        self.broker = BrokerProcess(self._folder)
        self.broker.data = self.disk.root / "data"
        limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
        self.broker.launch("--advertise", self.addresses.kafka, preexec_fn=limit, env=quick_to_start(self._folder))

    def start(self):
        self.launch()
        self.until(lambda: "Listening on" in self.broker.log)
        self.broker.learn_ports()
        self._aim(self.broker.port, int(self.broker.kafka.partition(":")[2]), self.broker.port)

    def until(self, condition):
        """Quick enough to catch the broker in a phase that lasts milliseconds."""
        until(lambda: condition() or self.broker.process.poll() is not None, PATIENCE, every=0.001)
        if not condition():
            self.check_alive()

    def terminate(self):
        self._aim(None, None, None)
        self.broker.process.terminate()

    def kill(self, or_refusal=None):
        """Returns the broker's log. It may have ended by itself only with the words `or_refusal`."""
        self._aim(None, None, None)
        broker, self.broker = self.broker, None
        broker.process.kill()
        code, log = broker.process.wait(), broker.log
        with (self._folder / "brokers.log").open("a") as logs:
            print(log, file=logs)
        self._logged.update({what: log.count(words) for what, words in _LOGGED.items()})
        if "Traceback" in log or not (code in (0, -signal.SIGKILL) or (or_refusal and or_refusal in log)):
            self.troubles.append(Trouble(f"the broker failed, with status {code}: see brokers.log"))
        return log

    def restart(self):
        """With every fault taken away."""
        if self.broker:
            self.kill()
        self.disk.free()
        self.spoil(delay=0, cuts=0)
        self.start()

    def spoil(self, delay, cuts):
        for proxy in self.native, self.kafka:
            proxy.delay, proxy.cuts = delay, cuts

    def check_alive(self):
        if self.broker.process.poll() is not None:
            raise Halted(f"the broker ended by itself: {self.kill()[-500:]!r}")

    def close(self):
        if self.broker:
            self._logged["segment files at the end"] += self.segment_files
            self.kill()
        shutil.copytree(self.disk.root / "data", self._folder / "data", ignore=shutil.ignore_patterns("socket"))

    def _aim(self, *ports):
        for proxy, port in zip(self._proxies, ports, strict=True):
            proxy.target = port


_LOGGED = {
    "members lost to silence": "it fell silent",
    "members lost with their connection": "its connection closed",
    "recoveries from the journal": "Recovered ",
    "times that the broker found the disk full": "The disk is nearly full",
}
