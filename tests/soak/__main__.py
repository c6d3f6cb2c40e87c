import argparse
import tempfile
from pathlib import Path

from spark_kafka_source.testing import LocalKafka

from . import faults

parser = argparse.ArgumentParser(prog="make soak")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=200)
arguments = parser.parse_args()

with LocalKafka(3, faults.QUICK_FAILOVER) as kafka, tempfile.TemporaryDirectory(prefix="zkafka-soak-") as directory:
    faults.soak(kafka, Path(directory), seed=arguments.seed, count=arguments.faults, outage_seconds=60)
