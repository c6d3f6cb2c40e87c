"""Decompression of a record batch's body, within a limit."""

from collections.abc import Iterator

import pyarrow as pa

from .undecodable import Undecodable, corrupt

_NAMES = {1: "gzip", 2: "snappy", 3: "lz4", 4: "zstd"}
_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER = 16  # The magic and two version numbers, which some writers byte-swap.


class _TooLarge(Exception):
    pass


class Decompressor:
    """A result is valid until the next call, because one buffer is reused."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = memoryview(b"")

    def __call__(self, codec: int, packed: memoryview, offset: int) -> memoryview:
        name = _NAMES.get(codec)
        if name is None:
            raise Undecodable(offset, f"its batch is compressed with codec {codec}, which Kafka does not define")
        try:
            return self._snappy(packed) if name == "snappy" else self._stream(name, packed)
        except _TooLarge:
            raise Undecodable(
                offset,
                f"its batch decompresses to more than {self._limit} bytes. If that is intended, "
                "raise maxRecordBatchBytes",
            ) from None
        except (OSError, ValueError) as error:
            raise corrupt(offset, f"its {name} data is invalid: {error}") from None

    def _stream(self, name: str, packed: memoryview) -> memoryview:
        # These formats need not state their size, so read until the buffer is left with room to spare.
        stream = pa.CompressedInputStream(pa.BufferReader(packed), name)
        size = 0
        while size == len(self._buffer) or size == 0:
            if size == len(self._buffer):
                self._grow(size)
            count = stream.readinto(self._buffer[size:])
            size += count
            if size > self._limit:
                raise _TooLarge
            if count == 0:
                break
        return self._buffer[:size]

    def _grow(self, used: int) -> None:
        size = min(max(4 * used, 1 << 20), self._limit + 1)
        larger = memoryview(pa.allocate_buffer(size)).cast("B")
        larger[:used] = self._buffer[:used]
        self._buffer = larger

    def _snappy(self, packed: memoryview) -> memoryview:
        blocks = [(block, _snappy_size(block)) for block in _snappy_blocks(packed)]
        if sum(size for _, size in blocks) > self._limit:
            raise _TooLarge
        codec = pa.Codec("snappy")
        return memoryview(b"".join(codec.decompress(block, size, asbytes=True) for block, size in blocks))


def _snappy_blocks(packed: memoryview) -> Iterator[memoryview]:
    """Java writes blocks in xerial's framing; librdkafka writes one bare block."""
    if packed[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield packed
        return
    rest = packed[_XERIAL_HEADER:]
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        if end > len(rest):
            raise ValueError("a block is cut short")
        yield rest[4:end]
        rest = rest[end:]


def _snappy_size(block: memoryview) -> int:
    size = 0
    for index, byte in enumerate(block[:5]):
        size |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return size
    raise ValueError("a block has no length")
