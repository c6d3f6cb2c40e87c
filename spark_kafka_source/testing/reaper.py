"""A script that ends a LocalKafka's brokers and removes its files, even if their owner was killed.

Each line of input is the full list of the running brokers' process ids. The input ends when the owner does.
"""

import contextlib
import os
import shutil
import signal
import sys

if __name__ == "__main__":
    running: list[str] = []
    for line in sys.stdin:
        running = line.split()
    for pid in running:
        with contextlib.suppress(OSError):
            os.kill(int(pid), signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
