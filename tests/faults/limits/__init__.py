"""Limits on sizes and counts, a large broker, and a long mixed load: python -m tests.faults.limits."""
