from tests.virtual import client, virtual

__all__ = ["client", "virtual"]
