"""The process that runs targets: under atheris on the source, or on the installed build with the same inputs.

Instrumenting takes seconds, so it is done once, and each target runs in a fork.
"""

import os
import sys
from importlib import import_module
from pathlib import Path
from random import Random

import msgspec

from tests.faults.fuzzing import conditions
from tests.faults.fuzzing.guard import Guard, read_log
from tests.faults.fuzzing.plan import Plan

_LONGEST = 128 * 1024


def main(stage, plan):
    conditions.make_repeatable()
    if stage == "search":
        import atheris

        conditions.import_sources()
        with atheris.instrument_imports(include=conditions.PACKAGES):
            targets = import_module(plan.module).TARGETS
    else:
        targets = import_module(plan.module).TARGETS
    for name in plan.names or targets:
        folder = Path(plan.folder, name)
        folder.mkdir(exist_ok=True)
        if not (child := os.fork()):
            with open(folder / f"{stage}.out", "wb") as out:
                os.dup2(out.fileno(), 1)
                os.dup2(out.fileno(), 2)
            guard = Guard(targets[name], folder, stage, plan.limit)
            conditions.rewind()
            if stage == "search":
                search(targets[name], guard, folder, plan)
            else:
                replay(targets[name], guard, folder)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            (folder / f"{stage}.status").write_text(str(status))
            if (folder / "running").exists():
                (folder / "running").rename(folder / f"{stage}.last")


def search(target, guard, folder, plan):
    import atheris

    from tests.faults.fuzzing.mutation import Mutator, descendants, extremes

    seeds = [msgspec.msgpack.encode(each) for each in target.seeds()]
    assert all(map(guard.fits, seeds))
    varied = [each for seed in seeds if len(seed) < _LONGEST // 8 for each in extremes(seed) if guard.fits(each)]
    if plan.runs:  # libFuzzer's choices differ from run to run even with one seed, so it is left none to make
        runs, random = plan.runs // target.cost, Random(plan.seed)
        varied = random.sample(varied, min(len(varied), runs // 3))
        varied += descendants(seeds, guard.fits, runs - len(varied), _LONGEST, random)
    files = [folder / f"seed-{number}" for number in range(len(seeds) + len(varied))]
    for file, data in zip(files, seeds + varied, strict=True):
        file.write_bytes(data)
    (folder / "seeds").write_text(",".join(map(str, files)))  # in a folder, their order would be the file system's
    options = {"seed": plan.seed, "seed_inputs": f"@{folder}/seeds", "max_len": _LONGEST, "timeout": 0}
    options |= {"rss_limit_mb": 0, "artifact_prefix": f"{folder}/"}
    options |= {"runs": 0} if plan.runs else {"max_total_time": plan.seconds}
    arguments = ["fuzz", *(f"-{name}={value}" for name, value in options.items())]
    mutator = Mutator(seeds, guard.fits, lambda data, longest: atheris.Mutate(data, longest))  # Fuzz replaces Mutate
    atheris.Setup(arguments, guard.run, custom_mutator=mutator)
    atheris.Fuzz()


def replay(target, guard, folder):
    list(target.seeds())  # as in the search, so that no input's run is the one that fills a cache
    for data, _ in read_log(folder / "search"):
        guard.run(data)


if __name__ == "__main__":
    main(sys.argv[1], msgspec.json.decode(sys.argv[2], type=Plan))
