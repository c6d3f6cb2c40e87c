"""`zkafka write`."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from io import BufferedReader
from typing import cast

import pyarrow as pa

from ..errors import OptionError, RecordError, ZKafkaError
from ..options import sink
from ..produce.producer import producing
from ..produce.rows import Records
from .lines import Record, from_json
from .session import options_from

_BLOCK_BYTES = 1 << 20
_OVERHEAD_BYTES = 100  # A record batch's heading, and a record's own numbers.
_HEADERS = pa.list_(pa.struct([("key", pa.string()), ("value", pa.binary())]))


def run(arguments: Namespace) -> bool:
    settings = sink.parse(options_from(arguments, {"topic": arguments.topic}), ("key", "value"))
    if settings.formats or settings.producer.transactions:
        raise OptionError(
            "zkafka write sends bytes as they are, at least once. Remove the formats and transactional ids."
        )
    if arguments.keep_partitions and not arguments.json:
        raise OptionError("--keep-partitions needs --json, whose lines name their partitions.")
    most, done, written = settings.producer.max_request_bytes, 0, 0
    for block in _blocks(cast(BufferedReader, sys.stdin.buffer), 8 * most):  # JSON may take six bytes for one.
        records, problem, first = [], None, done + 1
        for line in block:
            try:
                records += _records(line, most, as_json=arguments.json)
            except ValueError as reason:
                problem = reason
                break
            done += 1
        _send(records, settings, f"Lines {first} to {done}", keep_partitions=arguments.keep_partitions)
        written += len(records)
        if problem:
            raise RecordError(
                f"Cannot write line {done + 1}: {problem}. The lines before it were written, and no others."
            )
    print(f"zkafka: wrote {written:,} records to {arguments.topic}", file=sys.stderr)
    return True


def _blocks(source: BufferedReader, longest: int) -> Iterator[list[bytes | None]]:
    """The lines that have arrived, so that a slow pipe's are not held back. None is one that is too long."""
    rest = b""
    while data := source.read1(_BLOCK_BYTES):
        *whole, rest = (rest + data).split(b"\n")
        yield [*whole, *([None] if len(rest) > longest else [])]
    yield [rest] if rest else []


def _records(line: bytes | None, most: int, *, as_json: bool) -> list[Record]:
    if line is not None:
        if as_json and not line.strip():
            return []
        record = from_json(line) if as_json else Record(line.removesuffix(b"\r"))
        parts = [record.key, record.value, *(part for header in record.headers or () for part in header)]
        if sum(len(part or b"") + 2 for part in parts) + _OVERHEAD_BYTES <= most:
            return [record]
    raise ValueError(f"it is larger than kafka.max.request.size, which is {most:,} bytes")


def _send(records: Sequence[Record], settings: sink.SinkSettings, subject: str, *, keep_partitions: bool) -> None:
    if not records:
        return
    values, keys, headers, times, partitions = zip(*records, strict=True)
    columns = {"value": pa.array(values, pa.binary()), "key": pa.array(keys, pa.binary())}
    columns |= {
        "headers": pa.array(headers, _HEADERS),
        "timestamp": pa.array([t and t * 1000 for t in times], pa.int64()),
    }
    columns |= {"partition": pa.array(partitions, pa.int32())} if keep_partitions else {}
    try:
        with producing(settings.connection, settings.producer) as producer:
            producer.write(Records(columns, settings.topic))
    except ZKafkaError as error:
        raise type(error)(f"{subject} may be written in part, and those before them are. {error}") from None
