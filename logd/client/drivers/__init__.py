"""The client's I/O: one non-blocking socket, and three ways to wait for it."""
