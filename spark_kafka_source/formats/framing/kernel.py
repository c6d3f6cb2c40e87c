# cython: language_level=3, annotation_typing=False, auto_pickle=False
"""Finds a value's schema id, and where its payload starts. The rules of records/kernel.py hold here too."""

from __future__ import annotations

from enum import IntEnum, auto

from ..malformed import Malformed

PREFIX_BYTES = 5


class Prefix(IntEnum):
    NONE = auto()
    OPTIONAL = auto()  # For a format whose payloads never start with a zero byte.
    REQUIRED = auto()


class Framing:
    def __init__(self, prefix: Prefix) -> None:
        self.allowed = prefix is not Prefix.NONE
        self.required = prefix is Prefix.REQUIRED
        self.schema_id = 0

    def open(self, data: bytes, at: int, end: int) -> int:
        """Where the payload of the value in [at, end) starts. If the value has a prefix, this sets `schema_id`."""
        # Only a format that requires the prefix has values that take no bytes.
        if self.allowed and end - at >= PREFIX_BYTES + (not self.required) and data[at] == 0:
            schema_id = data[at + 1] - 256 if data[at + 1] > 127 else data[at + 1]
            for index in range(at + 2, at + PREFIX_BYTES):
                schema_id = schema_id * 256 + data[index]
            self.schema_id = schema_id
            return at + PREFIX_BYTES
        if self.required:
            raise Malformed("it does not start with the zero byte and schema id that a registry's serializer writes")
        return at

    def payload(self, value: bytes) -> bytes:
        return value[self.open(value, 0, len(value)) :]

    def advice(self, value: bytes) -> str:
        """To follow the reason why this value does not parse."""
        overlooked = not self.allowed and value.startswith(b"\0\0")
        return " (if a registry's serializer wrote it, set schemaRegistry.url)" if overlooked else ""
