"""Backups to a disk whose power fails too. Each is restored, and compared with the model as it was then."""

import pickle
from collections import Counter
from contextlib import suppress
from pathlib import Path

from logd.offline.folders import restore
from logd.protocol.units import to_timestamp
from logd.state.shard import Shard
from segments.errors import Unusable
from segments.simulated import SimulatedDisk, Stopped
from tests.faults.simulation.host import visited
from tests.faults.simulation.model import census
from tests.faults.simulation.model.promises import Broken, Promise, require


class Backups:
    def __init__(self, world):
        self._world = world
        self._models = {}  # by the time of each point that the broker gave, since the last whole backup
        self._busy = self._whole = False
        self.disks = {"backup": SimulatedDisk(world.random.getrandbits(32))}

    def captured(self, time):
        self._models[time] = pickle.dumps(self._world.model)

    async def make(self, log):
        if self._busy:
            return
        world, disk, self._busy = self._world, self.disks["backup"], True
        if world.random.random() < 0.3:
            disk.stop_at = world.random.randrange(60)
        try:
            with suppress(Stopped):
                time = to_timestamp((await log.backup("backup")).time)
                self._models = {time: self._models[time]}
                self._whole = True
            world.counts["backups interrupted"] += disk.steps == disk.stop_at
            self.disks["backup"] = disk.after_power_cut()
            await self._check()
        finally:
            self.disks["backup"], self._busy = self.disks["backup"].after_kill(), False

    async def _check(self):
        world = self._world
        self.disks["restored"] = SimulatedDisk(world.random.getrandbits(32))
        try:
            report = restore(Path("backup"), Path("restored"), lambda *_: None)
        except Unusable as refusal:
            require(not self._whole, Promise.BACKUP, "It is refused: {}", refusal)
            return
        time = to_timestamp(report.time)
        require(not report.damage and time in self._models, Promise.BACKUP, "Restoring gave {}.", report)
        model = pickle.loads(self._models[time])
        model.counts, model.doubts = Counter(), []
        async with visited(world, Shard(self.disks["restored"].after_power_cut(), journal_size=1 << 16)) as ask:
            began, found = world.elapsed(), await census.take(ask)
        try:
            census.compare(model, found, began, world.elapsed())
        except Broken as broken:
            raise Broken(Promise.BACKUP, str(broken)) from None
        world.happened("backups restored")
