import io
import json
import sys

import pytest

from spark_kafka_source.cli.main import main


@pytest.fixture
def zkafka(capsys, monkeypatch):
    """Runs the command in this process. With --json, it gives what the one line holds, unless `text` is set."""
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)

    def run(*arguments, code=0, stdin=b"", text=False):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        exit_code = main(list(map(str, arguments)))
        output = capsys.readouterr()
        assert exit_code == code, output
        return json.loads(output.out) if "--json" in arguments and output.out and not text else output.out + output.err

    return run
