"""Arguments: MODULE.FUNCTION, the address for that function, and a seed."""

import os
import random
import sys
import threading
from importlib import import_module


def end_with_parent():
    os.read(0, 1)
    os._exit(1)


threading.Thread(target=end_with_parent, daemon=True).start()
role, address, seed = sys.argv[1:]
module, function = role.split(".")
random.seed(seed)
getattr(import_module(f"{__package__}.{module}"), function)(address)
