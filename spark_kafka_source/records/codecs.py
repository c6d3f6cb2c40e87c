"""Decompression of a record batch's body, within a limit."""

from collections.abc import Callable, Iterator

import cramjam
import pyarrow as pa

from .undecodable import Undecodable, corrupt

_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER = 16  # The magic and two version numbers, which some writers byte-swap.
_FIRST_BUFFER_BYTES = 1 << 20
# cramjam has one exception for all failures. This is its text when the output does not fit.
_NO_ROOM = "failed to write whole buffer"


def _snappy_into(packed: memoryview, output: memoryview) -> int:
    size = 0
    for block in _snappy_blocks(packed):
        if cramjam.snappy.decompress_raw_len(block) > len(output) - size:
            raise cramjam.DecompressionError(_NO_ROOM)
        size += cramjam.snappy.decompress_raw_into(block, output[size:])
    return size


def _snappy_blocks(packed: memoryview) -> Iterator[memoryview]:
    """Java writes blocks in xerial's framing; librdkafka writes one bare block."""
    if packed[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield packed
        return
    rest = packed[_XERIAL_HEADER:]
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        if end > len(rest):
            raise cramjam.DecompressionError("a block is cut short")
        yield rest[4:end]
        rest = rest[end:]


# pyarrow has these codecs too, but without a known size it takes twice as long on lz4 and zstd.
_CODECS: dict[int, tuple[str, Callable[[memoryview, memoryview], int]]] = {
    1: ("gzip", cramjam.gzip.decompress_into),
    2: ("snappy", _snappy_into),
    3: ("lz4", cramjam.lz4.decompress_into),
    4: ("zstd", cramjam.zstd.decompress_into),
}


class Decompressor:
    """A result is valid until the next call, because one buffer is reused."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._allocate(_FIRST_BUFFER_BYTES)

    def __call__(self, codec: int, packed: memoryview, offset: int) -> memoryview:
        if codec not in _CODECS:
            raise Undecodable(offset, f"its batch is compressed with codec {codec}, which Kafka does not define")
        name, decompress_into = _CODECS[codec]
        # These formats need not state their size, so a batch that does not fit is started again with more room.
        while True:
            try:
                return self._buffer[: decompress_into(packed, self._buffer)]
            except cramjam.DecompressionError as error:
                if _NO_ROOM not in str(error):
                    raise corrupt(offset, f"its {name} data is invalid: {error}") from None
            if len(self._buffer) == self._limit:
                raise Undecodable(
                    offset,
                    f"its batch decompresses to more than {self._limit} bytes. If that is intended, "
                    "raise maxRecordBatchBytes",
                )
            self._allocate(4 * len(self._buffer))

    def _allocate(self, size: int) -> None:
        self._buffer = memoryview(pa.allocate_buffer(min(size, self._limit))).cast("B")
