"""What a campaign is asked to do."""

from msgspec import Struct


class Plan(Struct, frozen=True):
    folder: str  # for inputs and outcomes
    names: tuple[str, ...] = ()  # of the targets, or none for all
    runs: int = 0  # for each target, divided by its cost. The inputs then depend only on `seed`
    seconds: int = 0  # for each target, in place of `runs`
    seed: int = 1
    limit: float = 10  # the seconds of processor time that one input may take
    module: str = "tests.faults.fuzzing.targets"
