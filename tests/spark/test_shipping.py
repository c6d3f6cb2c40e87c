"""How the source reaches Spark's workers."""

import subprocess
import sys

import pytest
from pyspark import cloudpickle

from spark_kafka_source.spark.source import KafkaSource


def test_discovery_imports_nothing_heavy():
    script = "import sys, pyspark_zkafka; print(sorted({'kafka', 'pyarrow', 'regex'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("setup", "found"),
    [
        ("import spark_kafka_source as s; s.__version__ = '9.9'", "zkafka 9.9"),
        ("sys.modules['spark_kafka_source'] = None", "no zkafka"),
    ],
)
def test_another_version_on_an_executor_is_named(setup, found):
    script = f"import pickle, sys; {setup}; pickle.load(sys.stdin.buffer)"
    done = subprocess.run([sys.executable, "-c", script], input=cloudpickle.dumps(KafkaSource({})), capture_output=True)
    assert f"has {found}. Install the same version" in done.stderr.decode()
