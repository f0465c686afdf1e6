"""What can go wrong with records and their files."""


class Error(Exception):
    """The base of every error. Its message names the cause and what to do."""


class Invalid(Error, ValueError):
    """A value, name or request that cannot be accepted. Nothing was changed."""


class Unusable(Error):
    """The data folder cannot be opened, or can no longer be trusted."""


class Damaged(Error):
    """The records from offset `first` up to `end` cannot be read: they fail their checksum, or are gone."""

    def __init__(self, first: int, end: int) -> None:
        super().__init__(f"Offsets {first} to {end - 1} are damaged.")
        self.first = first
        self.end = end
