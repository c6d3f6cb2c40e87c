"""A real schema registry: Apicurio, in memory, through its Confluent-compatible API."""

import subprocess
import tarfile
import urllib.request
from contextlib import contextmanager, suppress

from confluent_kafka.serialization import SerializationContext

from spark_kafka_source.testing import jars

from .secured import free_ports
from .waiting import wait_for

_VERSION = "2.6.13.Final"


@contextmanager
def apicurio(directory):
    """Yields its URL."""
    [archive] = jars.resolve(f"io.apicurio:apicurio-registry-app:{_VERSION}:tar.gz:all").iterdir()
    with tarfile.open(archive) as packed:
        packed.extractall(directory)
    [port] = free_ports(1)
    url = f"http://127.0.0.1:{port}/apis/ccompat/v7"
    flags = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]

    def answers():
        assert server.poll() is None, (directory / "log").read_text()
        with suppress(OSError), urllib.request.urlopen(f"{url}/subjects", timeout=10):
            return True

    with (directory / "log").open("w") as log:
        command = [jars.java(), *flags, "-jar", f"apicurio-registry-app-{_VERSION}-runner.jar"]
        with subprocess.Popen(command, cwd=directory, stdout=log, stderr=log) as server:
            try:
                wait_for(answers, 120)
                yield url
            finally:
                server.kill()


def serialized(serializer, subject, values):
    return [serializer(value, SerializationContext(subject, "value")) for value in values]
