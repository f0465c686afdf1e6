"""What can go wrong with records and their files."""

import shlex


class Error(Exception):
    """The base of every error. Its message names the cause and what to do."""


class Invalid(Error, ValueError):
    """A value, name or request that cannot be accepted. Nothing was changed."""


class Corrupt(Invalid):
    """A batch fails its checksum."""


class TooLarge(Invalid):
    """A record or a batch is past a limit of size."""


class Unusable(Error):
    """The data folder cannot be opened, or can no longer be trusted."""


class InUse(Unusable):
    """Another broker holds the data folder's lock."""


class Damaged(Error):
    """The records from offset `first` up to `end` cannot be read: they fail their checksum, or are gone."""

    def __init__(self, first: int, end: int, repaired: bool = False) -> None:
        super().__init__(f"Offsets {first} to {end - 1} are damaged.")
        self.first = first
        self.end = end
        self.repaired = repaired  # whether a repair has already reported them as lost


def unusable(folder: object, error: OSError) -> Unusable:
    return Unusable(f"Cannot use the data folder {folder}: {error.strerror or error}. Fix that, or choose another.")


def needs_repair(folder: str, what: str) -> Unusable:
    repair = f"logd verify --repair --data {shlex.quote(folder)}"
    return Unusable(f"{what}. Restore a backup or, to keep all that can be read, run: {repair}")


def as_error(error: BaseException, folder: object) -> Error | None:
    """What ended the use of a folder, as one sentence. None if it was a fault in the program."""
    if isinstance(error, BaseExceptionGroup):
        errors = [as_error(each, folder) for each in error.exceptions]
        return errors[0] if all(errors) else None
    if isinstance(error, OSError):
        return unusable(folder, error)
    return error if isinstance(error, Error) else None
