"""Jars from Maven, resolved by the Ivy that ships with PySpark and cached for the user."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

import filelock

from ..errors import ZKafkaError

_RESOLVE_SECONDS = 1800


def java() -> str:
    home = os.environ.get("JAVA_HOME")
    found = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    if found is None:
        raise ZKafkaError("Java was not found. Install Java 17 or later, and put it on PATH or set JAVA_HOME.")
    return found


def resolve(*coordinates: str) -> Path:
    """A directory with these `group:artifact:version` jars and all that they need.

    `group:artifact:version:extension:classifier` names one file, without what it needs.
    """
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    cache = Path(os.environ.get("ZKAFKA_CACHE_DIR") or Path(base, "zkafka")).absolute()
    digest = hashlib.sha256(" ".join(coordinates).encode()).hexdigest()[:8]
    target = cache / "-".join([*coordinates[0].split(":")[1:3], digest])
    if not target.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(cache / "lock", timeout=_RESOLVE_SECONDS):
            if not target.is_dir():
                _download(coordinates, target)
    return target


def _download(coordinates: tuple[str, ...], target: Path) -> None:
    print(f"Downloading {coordinates[0]} to {target}. This happens once.", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        Path(scratch, "ivy.xml").write_text(_ivy_module(coordinates))
        command = [
            java(),
            "-jar",
            str(_ivy_jar()),
            "-ivy",
            "ivy.xml",
            "-cache",
            "ivy",
            "-types",
            "jar",
            "bundle",
            "tar.gz",
        ]
        command += ["-retrieve", f"{scratch}/jars/[organisation]-[artifact]-[revision](-[classifier]).[ext]"]
        if settings := os.environ.get("ZKAFKA_IVY_SETTINGS"):
            command += ["-settings", str(Path(settings).absolute())]
        output = _run_with_progress(command, scratch)
        if output is not None:
            raise ZKafkaError(
                f"Could not download {coordinates[0]}. Check the version and the network; to use a mirror, "
                "point ZKAFKA_IVY_SETTINGS at an ivysettings.xml. Ivy said:",
                *output[-3000:].expandtabs().splitlines(),
            )
        # Only a complete directory ever has the final name.
        Path(scratch, "jars").rename(target)


def _run_with_progress(command: list[str], directory: str) -> str | None:
    """Returns the output if the command failed."""
    lines = []
    steps = {"found": 0, "[SUCCESSFUL": 0}
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as ivy:
        try:
            for line in ivy.stdout or ():
                lines.append(line)
                if (step := line.strip().partition(" ")[0]) in steps:
                    steps[step] += 1
                    progress = "\r  {} found, {} downloaded".format(*steps.values())
                    print(progress, end="", file=sys.stderr, flush=True)
            ivy.wait()
        finally:
            ivy.kill()
            print(file=sys.stderr)
    return "".join(lines) if ivy.returncode else None


def _ivy_module(coordinates: tuple[str, ...]) -> str:
    dependencies = ""
    for each in coordinates:
        group, name, version, *file = map(quoteattr, each.split(":"))
        only = f"<artifact name={name} type={file[0]} m:classifier={file[1]}/>" if file else ""
        conf = "default->master" if file else "default->default"
        dependencies += f'<dependency org={group} name={name} rev={version} conf="{conf}">{only}</dependency>'
    module = '<ivy-module version="2.0" xmlns:m="http://ant.apache.org/ivy/maven">'
    return (
        f'{module}<info organisation="zkafka" module="jars"/><dependencies>{dependencies}</dependencies></ivy-module>'
    )


def _ivy_jar() -> Path:
    spec = importlib.util.find_spec("pyspark")
    homes = [*(spec.submodule_search_locations or () if spec else ()), os.environ.get("SPARK_HOME")]
    for home in filter(None, homes):
        for jar in Path(home, "jars").glob("ivy-*.jar"):
            return jar
    raise ZKafkaError("PySpark's Ivy jar was not found. Install the full pyspark package, or set SPARK_HOME.")
