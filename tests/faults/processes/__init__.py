"""Faults on real processes. `python -m tests.faults.processes --help` tells how to run them."""
