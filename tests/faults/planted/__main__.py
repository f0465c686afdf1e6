"""python -m tests.faults.planted [WORDS]: plant each fault whose name has the words, and print what catches it."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults.planted.faults import FAULTS
from tests.faults.planted.planting import complaint

missed = 0
for fault in FAULTS:
    if " ".join(sys.argv[1:]) in fault.name:
        with TemporaryDirectory() as folder:
            found = complaint(fault, Path(folder))
        missed += found is None
        print(f"{fault.name}\n    {found or 'NOT CAUGHT':.200}", flush=True)
sys.exit(missed > 0)
