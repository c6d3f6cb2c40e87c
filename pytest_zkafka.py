"""pytest's fixtures for a local Kafka. pytest loads this in every run, so it imports zkafka only when one is used."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from spark_kafka_source.testing import LocalKafka


@pytest.fixture(scope="session")
def local_kafka() -> Iterator[LocalKafka]:
    """One real broker, which all tests of the run share."""
    from spark_kafka_source.testing import LocalKafka

    with LocalKafka() as kafka:
        yield kafka


@pytest.fixture
def kafka_topic(local_kafka: LocalKafka) -> str:
    """The name of a new, empty topic with one partition."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    local_kafka.create_topic(name)
    return name
