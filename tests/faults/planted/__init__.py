"""Faults that are put into a copy of the source, one at a time, to show that the checks can fail."""
