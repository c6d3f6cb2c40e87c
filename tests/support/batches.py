"""Record batches built byte by byte, including those that no producer would write."""

import struct
from typing import NamedTuple

import google_crc32c
from kafka import codec
from kafka.record.util import encode_varint

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
COMPRESS = {
    "none": bytes,
    "gzip": codec.gzip_encode,
    "snappy": codec.snappy_encode,
    "lz4": codec.lz4_encode,
    "zstd": codec.zstd_encode,
}
APPEND_TIME, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20


class Record(NamedTuple):
    delta: int
    value: bytes | None = b"v"
    key: bytes | None = None
    headers: tuple = ()
    time_delta: int = 0


def varint(number):
    out = bytearray()
    encode_varint(number, out.append)
    return bytes(out)


def field(data):
    return varint(-1) if data is None else varint(len(data)) + data


def encode_record(record):
    body = b"\0" + varint(record.time_delta) + varint(record.delta) + field(record.key) + field(record.value)
    body += varint(len(record.headers)) + b"".join(field(key) + field(value) for key, value in record.headers)
    return field(body)


def batch(
    base,
    records,
    *,
    last_delta=None,
    compression="none",
    compress=None,
    flags=0,
    timestamp=1000,
    max_timestamp=2000,
    producer=-1,
    count=None,
):
    body = (compress or COMPRESS[compression])(b"".join(map(encode_record, records)))
    last_delta = records[-1].delta if last_delta is None else last_delta
    count = len(records) if count is None else count
    attributes = CODECS[compression] | flags
    covered = struct.pack(">hiqqqhii", attributes, last_delta, timestamp, max_timestamp, producer, 0, 0, count) + body
    return struct.pack(">qiibI", base, len(covered) + 9, 0, 2, google_crc32c.value(covered)) + covered


def numbered(base, count, **settings):
    return batch(base, [Record(n, str(base + n).encode()) for n in range(count)], **settings)


def marker(offset, producer, *, abort):
    key = struct.pack(">hh", 0, 0 if abort else 1)
    return batch(offset, [Record(0, bytes(6), key)], flags=TRANSACTIONAL | CONTROL, producer=producer)
