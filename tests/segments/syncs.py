"""Removes each sync of the storage library in turn, and fails unless the power-cut tests notice."""

import ast
import sys
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import pytest

import segments
from segments.disk import Disk
from segments.errors import Damaged, Unusable
from segments.simulated import SimulatedDisk
from tests.segments import test_power_cuts as cuts

SYNCS = [name for name in vars(Disk) if name.startswith("sync")]
CHECKS = [
    cuts.test_the_copy_of_a_torn_frame_survives_a_power_cut,
    cuts.test_the_journals_keep_their_format_version_through_a_power_cut,
    cuts.test_how_far_the_journal_has_come_survives_a_power_cut_once_it_is_synced,
    cuts.test_a_journal_file_that_is_made_again_survives_a_power_cut,
    cuts.test_what_an_erasure_has_wiped_or_removed_does_not_come_back,
    *(partial(cuts.crash_everywhere, *trial) for trial in cuts.TRIALS),
]


def passes(check, wanted):
    """Whether `check` passes if a sync happens only when `wanted` says yes to the file and line that ask for it."""

    def intercept(sync):
        def method(*arguments):
            caller = sys._getframe(1)
            if wanted(f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}"):
                sync(*arguments)

        return method

    with pytest.MonkeyPatch.context() as patch, suppress(AssertionError, Damaged, Unusable):
        for name in SYNCS:
            patch.setattr(SimulatedDisk, name, intercept(getattr(SimulatedDisk, name)))
        check()
        return True
    return False


def sites():
    for path in Path(segments.__file__).parent.glob("*.py"):
        if path.stem not in ("disk", "simulated"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Attribute) and node.attr in SYNCS:
                    yield f"{path.name}:{node.lineno}"


@cache
def reached(check):
    """The syncs that a check comes to."""
    seen = set()
    assert passes(check, lambda site: not seen.add(site))
    return seen


if __name__ == "__main__":
    for removed in sites():
        assert any(removed in reached(each) and not passes(each, removed.__ne__) for each in CHECKS), (
            f"{removed} is not missed"
        )
        print(removed, "noticed")
