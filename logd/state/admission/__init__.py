"""Backpressure: how far behind each group is, and which appends the broker takes."""
