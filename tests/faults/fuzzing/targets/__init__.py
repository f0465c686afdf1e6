"""Every target, by name."""

from tests.faults.fuzzing.target import Target
from tests.faults.fuzzing.targets import batches, inputs, kafka, native, storage, words

TARGETS = {
    name: each
    for module in (batches, inputs, kafka, native, storage, words)
    for name, each in vars(module).items()
    if isinstance(each, Target)
}
