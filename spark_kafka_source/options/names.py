"""What becomes of an option's name: known, refused, taken for a typing mistake, or ignored."""

import difflib
import re
from collections.abc import Mapping

from ..errors import OptionError
from .table import HARMLESS, MISTAKEN, OPTIONS, REFUSED

_KNOWN = {name.lower(): name for name in OPTIONS}


def sort_names(options: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Stripped values under the table's spelling of their names, and the names that are ignored."""
    known: dict[str, str] = {}
    ignored = []
    for typed, value in options.items():
        lower = typed.strip().lower()
        if name := _KNOWN.get(lower):
            if known.setdefault(name, value.strip()) != value.strip():
                raise OptionError(f"The option {name} is given twice, with different values. Remove one.")
            continue
        for refused, reason in REFUSED.items():
            if lower == refused or (refused.endswith(".") and lower.startswith(refused)):
                raise OptionError(f"The option {lower} is not supported: {reason}.")
        if lower not in HARMLESS and (meant := _near_miss(lower)):
            raise OptionError(f"Unknown option '{typed}'. Did you mean {meant}? Correct or remove it.")
        ignored.append(lower)
    return known, ignored


def _letters(name: str) -> str:
    return re.sub(r"^kafka[._]|[^a-z]", "", name.lower())


def _near_miss(name: str) -> str | None:
    candidates = {_letters(known): known for known in OPTIONS} | {_letters(name): m for name, m in MISTAKEN.items()}
    matches = difflib.get_close_matches(_letters(name[:100]), candidates, n=1, cutoff=0.85)
    return candidates[matches[0]] if matches else None
