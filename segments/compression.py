"""The four compressions of a record batch, numbered as in its attributes."""

import cramjam

from segments.errors import Invalid, TooLarge

NONE, GZIP, SNAPPY, LZ4, ZSTD = range(5)
CODECS = {"gzip": GZIP, "snappy": SNAPPY, "lz4": LZ4, "zstd": ZSTD}

# Java's snappy puts this, two version numbers and then length-prefixed blocks. Other clients send one bare block.
_JAVA_SNAPPY = b"\x82SNAPPY\x00"
_JAVA_SNAPPY_HEADER = 16
_LZ4 = b"\x04\x22\x4d\x18"
_LZ4_INDEPENDENT = 0x20  # in the byte that follows


def compress(codec: int, data: bytes) -> bytes:
    if codec == GZIP:
        return bytes(cramjam.gzip.compress(data, level=3))
    if codec == SNAPPY:
        return bytes(cramjam.snappy.compress_raw(data))
    if codec == LZ4:
        # Kafka's Java client reads only frames of independent blocks.
        frame = cramjam.lz4.Compressor(level=1, content_checksum=False, block_linked=False)
        frame.compress(data)
        return bytes(frame.finish())
    return bytes(cramjam.zstd.compress(data, level=1))


def decompress(codec: int, data: bytes, limit: int) -> bytes:
    """Inflate `data`, refusing before it takes more than `limit` bytes."""
    try:
        if codec == GZIP:
            return bytes(cramjam.gzip.decompress(data, max_output_size=limit))
        if codec == SNAPPY:
            return _unsnappy(data, limit)
        if codec == LZ4:
            return _unlz4(data, limit)
        if codec == ZSTD:
            return bytes(cramjam.zstd.decompress(data, max_output_size=limit))
    except cramjam.OutputLimitExceededError:
        raise TooLarge("The compressed records inflate past the limit of one request. Send fewer at a time.") from None
    except cramjam.DecompressionError as error:
        raise Invalid(f"A batch cannot be decompressed: {error}.") from None
    raise Invalid(f"A batch names the unknown compression {codec}.")


def _unlz4(data: bytes, limit: int) -> bytes:
    inflated = bytes(cramjam.lz4.decompress(data, max_output_size=limit))
    if inflated and not (data.startswith(_LZ4) and data[len(_LZ4)] & _LZ4_INDEPENDENT):
        raise Invalid("A batch's lz4 is not a frame of independent blocks, which is all that Kafka's clients can read.")
    return inflated


def _unsnappy(data: bytes, limit: int) -> bytes:
    if not data.startswith(_JAVA_SNAPPY):
        return bytes(cramjam.snappy.decompress_raw(data, max_output_size=limit))
    inflated = bytearray()
    at = _JAVA_SNAPPY_HEADER
    while at < len(data):
        end = at + 4 + int.from_bytes(data[at : at + 4])
        if end > len(data):
            raise Invalid("A batch cannot be decompressed: its last block is cut short.")
        inflated += bytes(cramjam.snappy.decompress_raw(data[at + 4 : end], max_output_size=limit - len(inflated)))
        at = end
    return bytes(inflated)
