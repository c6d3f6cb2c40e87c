"""How a source stands right now. Spark reports only finished batches, so the listener asks the runners itself.

As `draining` does, it evaluates the schema of a read, which runs in a worker on the driver's host. That worker leaves
a question in the directory of each of the session's runs, and collects the answers.
"""

import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pyspark.sql import SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from .. import files
from ..checkpoint.offsets import Json

REQUEST_OPTION = "zkafka.internal.lag"
LOOK_SECONDS = 4.0  # Brokers that take longer count as not answering.
_POLL_SECONDS = 0.05


class Question(NamedTuple):
    tokens: list[str]  # Of runs to ask, whichever session they were loaded in.
    finished: list[str]  # The names of batches. A runner hears of a batch's end only at the next trigger.


class Standing(NamedTuple):
    """A runner's answer."""

    token: str
    subscription: str
    started_at: float  # By the driver's clock, as Spark's events are.
    positions: Json  # Where the last finished batch ended.
    ends: Json  # The logs' true ends, as last heard.
    held_back: int
    seconds: float
    batch_seconds: float | None
    brokers_answer: bool


def this_session() -> str:
    """For a worker. Under Spark Connect, one driver serves the sessions of many users."""
    return hashlib.sha256(os.environ.get("SPARK_JOB_ARTIFACT_UUID", "").encode()).hexdigest()[:16]


def name_of(end: Json) -> str:
    """Of the batch that ends there."""
    return hashlib.sha256(json.dumps(end, sort_keys=True).encode()).hexdigest()[:16]


def ask(spark: SparkSession, question: Question) -> list[Standing]:
    schema = spark.read.format("zkafka").option(REQUEST_OPTION, json.dumps(question)).load().schema
    return [Standing(*each) for each in json.loads(schema[0].metadata["answers"])]


def serve(options: Mapping[str, str]) -> StructType:
    """The worker's end. A schema is all that it can return, so the answers go in one."""
    question, name, waiting, answers = Question(*json.loads(options[REQUEST_OPTION])), secrets.token_hex(8), [], []
    for directory in files.spark_scratch("lag").iterdir():
        session, token, process = directory.name.split(".")
        if token in question.tokens or session == this_session():
            with suppress(OSError):  # Its runner has ended.
                os.kill(int(process), 0)
                _write(directory / f"{name}.question", " ".join(question.finished))
                waiting.append(directory / f"{name}.answer")
    give_up_at = time.monotonic() + 2 * LOOK_SECONDS
    while waiting and time.monotonic() < give_up_at:
        time.sleep(_POLL_SECONDS)
        for file in waiting.copy():
            with suppress(FileNotFoundError):
                if file.parent.exists():
                    answers.append(json.loads(file.read_text()))
                    file.unlink()
                waiting.remove(file)
    return StructType([StructField("lag", StringType(), metadata={"answers": json.dumps(answers)})])


class Desk:
    """The runner's end."""

    def __init__(self, session: str, token: str) -> None:
        self._directory = files.spark_scratch("lag") / f"{session}.{token}.{os.getpid()}"
        self._directory.mkdir()

    def close(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)

    def answer(self, look: Callable[[set[str]], Standing]) -> None:
        """`look` is called only if someone has asked. It gets the names of batches that have finished."""
        with suppress(FileNotFoundError):  # The run has ended meanwhile.
            if questions := list(self._directory.glob("*.question")):
                text = json.dumps(look({name for file in questions for name in file.read_text().split()}))
                for file in questions:
                    file.unlink()
                    _write(file.with_suffix(".answer"), text)


def _write(file: Path, text: str) -> None:
    """It is renamed, so that nobody reads half of it."""
    draft = file.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(file)
