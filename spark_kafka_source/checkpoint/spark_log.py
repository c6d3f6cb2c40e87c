"""Finds our offsets in the files of a checkpoint's directory, which are Spark's."""

from collections.abc import Sequence
from json import dumps, loads

from .offsets import Checkpoint, from_json, is_ours, to_json


def in_log(lines: Sequence[str]) -> list[Checkpoint]:
    """The Kafka sources in a file of Spark's offset log: a version, metadata, then a line for each source."""
    logged = [loads(line[line.index("{") :]) for line in lines[2:] if line.endswith("}")]
    return [from_json(json) for json in logged if is_ours(json)]


def with_source(lines: Sequence[str], index: int, source: Checkpoint) -> list[str]:
    """The same file, with another offset for one of the sources that `in_log` gives."""
    places = [n for n, line in enumerate(lines) if n >= 2 and in_log(["", "", line])]
    line = lines[places[index]]
    return [*lines[: places[index]], line[: line.index("{")] + dumps(to_json(source)), *lines[places[index] + 1 :]]
