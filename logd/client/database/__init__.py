"""The exactly-once effect: a consumer whose offsets are committed with the loop's own writes.

This is written once, as coroutines. Where nothing suspends them, as in the blocking client, they need no event loop.
"""
