"""A program written against a release keeps working: its names, arguments, options and flags are all still there."""

import json
from pathlib import Path

import pytest

from .freeze import surface

FROZEN = sorted(Path(__file__).parent.glob("*/surface.json"))


def broken(old, new, path=""):
    """What `old` offers and `new` does not. Additions are fine, unless a caller would have to supply them."""
    if path.endswith("/parameters"):
        extra = new[len(old) :]
        fits = new[: len(old)] == old and all("default" in each or each["kind"].startswith("VAR") for each in extra)
        return [] if fits else [path]
    if isinstance(old, dict):
        lost = [f"{path}/{key}" for key in old if key not in new]
        demanded = [f"{path}/{key}" for key in new if path.startswith("/command/") and key not in old]
        demanded = [name for name in demanded if new[name.rpartition("/")[2]].get("required")]
        changed = [each for key in old if key in new for each in broken(old[key], new[key], f"{path}/{key}")]
        return lost + demanded + changed
    if isinstance(old, list):
        return [f"{path}/{item}" for item in old if item not in new]
    return [] if old == new else [path]


def today():
    return json.loads(json.dumps(surface()))


def test_every_release_is_still_offered_whole():
    assert {file.parent.name: broken(json.loads(file.read_text()), today()) for file in FROZEN} == {"1c1d60d": []}


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda now: now["names"]["spark_kafka_source"].pop("drain"), "/names/spark_kafka_source/drain"),
        (
            lambda now: now["names"]["spark_kafka_source"]["drain"]["parameters"].reverse(),
            "/names/spark_kafka_source/drain/parameters",
        ),
        (lambda now: now["options"]["groupMode"]["choices"].remove("none"), "/options/groupMode/choices/none"),
        (lambda now: now["options"]["failOnDataLoss"].update(default="false"), "/options/failOnDataLoss/default"),
        (lambda now: now["command"]["lag"].pop("-g"), "/command/lag/-g"),
        (lambda now: now["command"]["lag"].update({"--new": {"required": True}}), "/command/lag/--new"),
    ],
)
def test_a_break_is_found(change, found):
    now = today()
    change(now)
    assert broken(today(), now) == [found]
