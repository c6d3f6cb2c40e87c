"""Which known name a mistyped one stands for."""

import difflib
import re
from collections.abc import Collection, Mapping

_NEAR = 0.85  # difflib's ratio: about one wrong letter in seven.


def near_miss(name: str, known: Collection[str], others: Mapping[str, str] | None = None) -> str | None:
    """`others` are further spellings, with the name that each stands for."""
    candidates = {_letters(spelled): meant for spelled, meant in ({n: n for n in known} | dict(others or {})).items()}
    matches = difflib.get_close_matches(_letters(name[:100]), candidates, n=1, cutoff=_NEAR)
    return candidates[matches[0]] if matches else None


def _letters(name: str) -> str:
    return re.sub(r"^kafka[._]|[^a-z]", "", name.lower())
