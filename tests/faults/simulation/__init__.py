"""The whole broker and its real clients in one thread, on a simulated disk, network and clock."""
