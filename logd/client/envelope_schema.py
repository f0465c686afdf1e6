"""The envelope's fields. A compiled module cannot declare them."""

from msgspec import UNSET, Struct, UnsetType


class Envelope(Struct, forbid_unknown_fields=True, gc=False):
    """What JSON text cannot hold exactly goes in the field's _base64 twin, which is how msgspec writes bytes."""

    topic: str | UnsetType = UNSET
    partition: int | UnsetType = UNSET
    offset: int | UnsetType = UNSET
    time: str | None = None
    key: str | UnsetType | None = UNSET
    key_base64: bytes | UnsetType = UNSET
    value: str | UnsetType | None = UNSET
    value_base64: bytes | UnsetType = UNSET
    headers: dict[str, str | None] | UnsetType = UNSET
    headers_base64: list[tuple[bytes, bytes | None]] | UnsetType = UNSET
    # A dead letter's envelope has these too. Appending it leaves them out.
    attempts: int | UnsetType = UNSET
    error: str | UnsetType = UNSET
    died: str | UnsetType = UNSET
