"""A program written against a release keeps working: its names, arguments, options and flags are all still there."""

import json

import pytest

from ..support.spark import ROOT
from . import RELEASES
from .freeze import surface

# The changes that were made on purpose: each one's path as `broken` gives it, and words of its step in the changelog.
DELIBERATE = {
    "/options/kafka.isolation.level/default": "`kafka.isolation.level=read_uncommitted`",
    "/options/alignByTimestamp/default": "`alignByTimestamp=false`",
    "/options/tombstones/default": "`tombstones=drop`",
}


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


def unexplained(now, deliberate):
    """The breaks that are not listed with an upgrade step, and the listed ones that break nothing."""
    found = {path for each in RELEASES for path in broken(json.loads((each / "surface.json").read_text()), now)}
    changelog = (ROOT / "CHANGELOG.md").read_text()
    return found ^ {path for path, step in deliberate.items() if step in changelog}


def test_every_release_is_still_offered_whole():
    assert {each.name for each in RELEASES} >= {"1c1d60d", "ffcb046"}
    assert unexplained(today(), DELIBERATE) == set()


def test_a_deliberate_change_must_be_real_and_have_its_upgrade_step():
    now, path, step = today(), "/sink options/kafka.acks/default", "When you upgrade"
    assert unexplained(now, DELIBERATE | {path: step}) == {path}
    now["sink options"]["kafka.acks"]["default"] = "1"
    assert unexplained(now, DELIBERATE) == unexplained(now, DELIBERATE | {path: "words of no step"}) == {path}
    assert unexplained(now, DELIBERATE | {path: step}) == set()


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
