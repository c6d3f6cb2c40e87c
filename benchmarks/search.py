"""`zkafka read --where` beside kcat and grep, each looking through a whole topic for one rare text."""

import statistics
import subprocess
import sys
import time

from .data import Data

DATA = Data(8_000_000)
_WORD = "not-in-any-record"


def measure(kafka, rounds: int) -> None:
    kafka.produce(DATA.topic, [_WORD], key="k")
    servers = kafka.bootstrap_servers
    ours, kcat = f"{sys.executable} -m spark_kafka_source read", f"kcat -C -e -q -b {servers} -t {DATA.topic}"
    tuning = "-X fetch.wait.max.ms=5 -X queued.min.messages=1000000 -X queued.max.messages.kbytes=1000000"
    commands = {
        "zkafka read": f"""{ours} {DATA.topic} -b {servers} --where "value LIKE '%{_WORD}%'" """,
        "kcat | grep": f"{kcat} | grep -aF {_WORD}",
        "tuned kcat | grep": f"{kcat} {tuning} | grep -aF {_WORD}",
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            began = time.perf_counter()
            found = subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
            times[name].append(time.perf_counter() - began)
            if found.count(_WORD) != 1:
                raise RuntimeError(f"{name} found {found!r}")
    print(f"Searching {DATA.records:,} records of 100 B, from the command's start to its end")
    for name, each in times.items():
        print(f"  {name:<18}{statistics.median(each):>6.1f} s ({min(each):.1f} to {max(each):.1f})", flush=True)
