"""How the exactly-once soak tells its job what to run, and hears back. Both go through files."""

import json
import os
from pathlib import Path
from typing import NamedTuple

QUERIES = "plain", "stateful", "built-in"
TIMEOUT_SECONDS = 40
EXTRA = b"extra "  # It starts the value of a row that only some versions of the job write.


class Deployment(NamedTuple):
    serial: int = 0
    running: bool = True
    restarts: bool = True  # Or a failed query waits for the operator.
    version: int = 0
    limit: int | None = None
    slow: bool = False
    timeout: int = TIMEOUT_SECONDS * 1000

    @classmethod
    def read(cls, directory, name):
        return cls(*_read(Path(directory, f"{name}.wanted"), ()))

    def order(self, directory, name):
        _write(Path(directory, f"{name}.wanted"), self)

    def report(self, directory, name, error=None):
        _write(Path(directory, f"{name}.{self.serial}.reached"), {"error": error})

    def reported(self, directory, name):
        return _read(Path(directory, f"{name}.{self.serial}.reached"), None)


def _read(file, default):
    return json.loads(file.read_text()) if file.exists() else default


def _write(file, value):
    new = file.with_suffix(f".{os.getpid()}")
    new.write_text(json.dumps(value))
    new.replace(file)
