"""Which partition a key belongs to: murmur2, exactly as Kafka's Java client does it. Compiled."""

from typing import Final

from librt.strings import read_u32_le
from mypy_extensions import i64

_SEED: Final = 0x9747B28C
_FACTOR: Final = 0x5BD1E995
_BITS: Final = 0xFFFFFFFF


def partition_of(key: bytes, partitions: i64) -> i64:
    size: i64 = len(key)
    hashed = _SEED ^ size
    at: i64 = 0
    while at + 4 <= size:
        word = i64(read_u32_le(key, at)) * _FACTOR & _BITS
        word = (word ^ word >> 24) * _FACTOR & _BITS
        hashed = (hashed * _FACTOR & _BITS) ^ word
        at += 4
    if at < size:
        for rest in range(size - at):
            hashed ^= i64(key[at + rest]) << 8 * rest
        hashed = hashed * _FACTOR & _BITS
    hashed = (hashed ^ hashed >> 13) * _FACTOR & _BITS
    return ((hashed ^ hashed >> 15) & 0x7FFFFFFF) % partitions
