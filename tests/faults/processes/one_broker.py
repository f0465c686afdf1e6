"""A target: one `logd serve`, behind proxies, on a small disk and with few descriptors. And the blows that it gets."""

import resource
import shutil
import signal
import socket
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from segments.disk import holder_of
from segments.segment import FOLDER
from tests.faults.processes.crowd import Addresses
from tests.faults.processes.history import Refused, Stood, Trouble
from tests.faults.processes.network import Unreliable
from tests.faults.processes.small_disk import SmallDisk
from tests.faults.processes.trial import PATIENCE, Halted
from tests.processes import BrokerProcess, until
from tests.relay import Proxy

DESCRIPTORS = 128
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
        self.unreliable = native, kafka
        self.broker = None
        self.troubles = []
        self._proxies = native, kafka, steady
        self._folder = folder
        self._logged = Counter()

    @property
    def counts(self):
        return sum((each.done for each in self.unreliable), self._logged)

    def launch(self):
        """Each time on new ports, since another program may have been given the old ones."""
        self.broker = BrokerProcess(self._folder)
        self.broker.data = self.disk.root / "data"
        limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
        self.broker.launch("--advertise", self.addresses.kafka, preexec_fn=limit)

    def start(self):
        self.launch()
        self.until(lambda: "Listening on" in self.broker.log)
        self.broker.learn_ports()
        self._aim(self.broker.port, int(self.broker.kafka.partition(":")[2]), self.broker.port)

    def until(self, condition):
        """Quick enough to catch the broker in a phase that lasts milliseconds."""
        until(lambda: condition() or self.check_alive(), PATIENCE, every=0.001)

    def terminate(self):
        self._aim(None, None, None)
        self.broker.process.terminate()

    def kill(self):
        """Returns the broker's log."""
        self._aim(None, None, None)
        broker, self.broker = self.broker, None
        broker.process.kill()
        code, log = broker.process.wait(), broker.log
        with (self._folder / "brokers.log").open("a") as logs:
            print(log, file=logs)
        self._logged.update({what: log.count(words) for what, words in _LOGGED.items()})
        if code not in (0, -signal.SIGKILL) or "Traceback" in log:
            self.troubles.append(Trouble(f"the broker failed, with status {code}: see brokers.log"))
        return log

    def restart(self):
        self.kill()
        self.start()

    def check_alive(self):
        if self.broker.process.poll() is not None:
            raise Halted(f"the broker ended by itself: {self.kill()[-500:]!r}")

    def close(self):
        if self.broker:
            self._logged["segment files at the end"] += len(list(self.broker.data.glob(f"{FOLDER}/*")))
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


def kill_broker(trial):
    trial.target.kill()
    trial.counts["kills of the broker while it served"] += 1
    trial.target.start()


def kill_recovery(trial):
    target = trial.target
    target.kill()
    trial.counts["kills of the broker while it served"] += 1
    target.launch()
    target.until(lambda: holder_of(target.broker.data).process == target.broker.process.pid)
    trial.pause(0.02)
    phase = "served" if "Listening on" in target.kill() else "recovered"
    trial.counts[f"kills of the broker while it {phase}"] += 1
    target.start()


def kill_shutdown(trial):
    target = trial.target
    target.terminate()
    target.until(lambda: "Stopping on" in target.broker.log)
    trial.pause(0.01)
    trial.counts["clean stops" if "Stopped." in target.kill() else "kills of the broker while it shut down"] += 1
    target.start()


def freeze_broker(trial):
    """Sometimes past every client's timeout and every member's session."""
    trial.target.broker.process.send_signal(signal.SIGSTOP)
    time.sleep(trial.random.choice([1, 4, 11]))
    trial.target.broker.process.send_signal(signal.SIGCONT)


def cut_connections(trial):
    for proxy in trial.target.unreliable:
        proxy.cut()


def spoil_network(trial):
    for proxy in trial.target.unreliable:
        proxy.delay, proxy.cuts = trial.random.choice([0.002, 0.02, 0.2]), 0.05
    time.sleep(2)
    trial.work()
    if trial.random.random() < 0.5:
        kill_broker(trial)
        trial.work()
    for proxy in trial.target.unreliable:
        proxy.delay = proxy.cuts = 0


def fill_disk(trial):
    """Appends are refused and the broker still answers, also after a kill."""
    trial.target.disk.fill()
    for then in kill_broker, lambda _: trial.target.disk.free():
        trial.wait_for(lambda event: type(event).__name__, {Refused.__name__}, {Stood.__name__})
        trial.pause(1)
        then(trial)


def crowd_out(trial):
    """More connections than the broker has descriptors. Those who were connected before must still be served."""
    trial.rest()
    with ExitStack() as strangers:
        for _ in range(2 * DESCRIPTORS):
            strangers.enter_context(socket.create_connection(("127.0.0.1", trial.target.broker.port)))
        for _ in range(3):
            trial.pause(1)
            trial.work()


BLOWS = {
    kill_broker: 40,
    kill_recovery: 12,
    kill_shutdown: 12,
    freeze_broker: 1,
    cut_connections: 4,
    spoil_network: 5,
    fill_disk: 2,
    crowd_out: 1,
}
