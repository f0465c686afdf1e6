"""The Python client. Its logic is written once, without I/O, as flows that yield what they wait for.

`drivers/` moves the bytes and does the waiting; `blocking` and `asynchronous` are the two public faces.
"""
