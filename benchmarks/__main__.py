import argparse
import statistics

from spark_kafka_source.testing import LocalKafka
from tests.support.spark import start_spark

from .data import Data, fill
from .throughput import Reader, interleave, ratio

BATCH = 2_000_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description="zkafka beside Spark's built-in connector")
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    data = Data(4 * BATCH)
    readers = {"zkafka": Reader("zkafka"), "built-in": Reader("kafka")}
    with LocalKafka() as kafka, start_spark() as spark:
        fill(kafka, data)
        rates = interleave(spark, kafka.bootstrap_servers, data, BATCH, readers, rounds)
    for name, each in rates.items():
        print(f"{name}: {statistics.median(each) / 1e6:.2f} M records/s")
    print("zkafka / built-in:", ratio(rates["zkafka"], rates["built-in"]))


main()
