"""The blows that `OneBroker` gets."""

import re
import signal
import socket
import time
from contextlib import ExitStack

from segments.disk import holder_of
from tests.faults.processes.history import Refused, Stood

DESCRIPTORS = 128


def _kill(trial):
    trial.target.kill()
    trial.counts["kills of the broker while it served"] += 1


def kill_broker(trial):
    _kill(trial)
    trial.target.start()


def kill_recovery(trial):
    target = trial.target
    _kill(trial)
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
    for proxy in trial.target.native, trial.target.kafka:
        proxy.cut()


def _wait_for_refusal(trial):
    trial.wait_for(lambda event: type(event).__name__, {Refused.__name__}, {Stood.__name__})


def _refuse_briefly(trial):
    trial.target.disk.fill()
    _wait_for_refusal(trial)
    trial.target.disk.free()


def spoil_network(trial):
    """With other blows meanwhile, since a retry is hardest to recognise after a refusal or a restart."""
    trial.target.spoil(delay=trial.random.choice([0.002, 0.02, 0.2]), cuts=0.04)
    for _ in range(3):
        trial.random.choice([kill_broker, _refuse_briefly, _refuse_briefly, lambda _: time.sleep(1)])(trial)
        trial.work()
    trial.target.spoil(delay=0, cuts=0)


def stall_connections(trial):
    """Some fall silent without ending, until their clients have gone on with others. Then what they held arrives."""
    proxy = trial.target.native
    proxy.stalls = 4
    trial.wait(lambda: (proxy.stalls > 0 or proxy.stalled) and "the stalls ending")


def fill_disk(trial):
    """Appends are refused and the broker still answers, also after a kill."""
    trial.rest()
    trial.target.disk.fill()
    for then in kill_broker, lambda _: trial.target.disk.free():
        _wait_for_refusal(trial)
        trial.pause(1)
        then(trial)


def starve_disk(trial):
    """A neighbour takes even what the broker frees of its reserve. It may then refuse to start, but loses nothing."""
    target, ends = trial.target, time.monotonic() + trial.random.uniform(1, 4)
    while time.monotonic() < ends:
        target.disk.fill()
        time.sleep(0.001)
    if trial.random.random() < 0.5:
        _kill(trial)
        target.launch()
        target.until(lambda: re.search("Listening on|No space left", target.broker.log))
        trial.counts["starts refused for want of space"] += "No space left" in target.kill(or_refusal="No space left")
    target.disk.free()
    if not target.broker:
        target.start()


def crowd_out(trial):
    """More segments and connections than descriptors. Those who were connected before must still be served."""
    trial.wait(lambda: trial.target.segment_files <= DESCRIPTORS and "enough segments")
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
    freeze_broker: 0.5,
    cut_connections: 4,
    spoil_network: 4,
    stall_connections: 0.5,
    fill_disk: 1,
    starve_disk: 1,
    crowd_out: 1,
}
