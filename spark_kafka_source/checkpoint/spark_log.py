"""Finds our offsets in the files of a checkpoint's directory, which are Spark's."""

from collections.abc import Sequence
from json import loads

from .offsets import Checkpoint, from_json, is_ours


def in_log(lines: Sequence[str]) -> list[Checkpoint]:
    """The Kafka sources in a file of Spark's offset log: a version, metadata, then a line for each source."""
    logged = [loads(line[line.index("{") :]) for line in lines[2:] if line.endswith("}")]
    return [from_json(json) for json in logged if is_ours(json)]
