"""What becomes of an option's name: known, refused, taken for a typing mistake, or ignored."""

from collections.abc import Mapping

from ..errors import OptionError
from . import config_file
from .choices import SecurityProtocol
from .raw import RawOptions
from .spelling import KNOWN, check_allowed, near_miss
from .table import HARMLESS, MISTAKEN, OPTIONS, PARSING


def sort_names(options: Mapping[str, str]) -> tuple[RawOptions, list[str]]:
    """Stripped values under the table's spelling of their names, configFile's too, and the names that are ignored."""
    direct: dict[str, str] = {}
    unknown = []
    for spelled, value in options.items():
        typed = spelled.removeprefix("option.")  # SQL's catalog passes a table's options with and without this.
        name = KNOWN.get(typed.strip().lower())
        if name is None:
            unknown.append(typed)
        elif direct.setdefault(name, value.strip()) != value.strip():
            raise OptionError(f"The option {name} is given twice, with different values. Remove one.")
    from_file = config_file.options_in(direct)
    candidates = _in_use(from_file | direct)
    idle = [name for name in direct if name in PARSING and name not in candidates]
    for typed in unknown:
        lower = typed.strip().lower()
        if lower in HARMLESS:
            continue
        meant = near_miss(lower, candidates, MISTAKEN)
        check_allowed(lower, meant)
        if meant:
            raise OptionError(f"Unknown option '{typed}'. Did you mean {meant}? Correct or remove it.")
    ignored = [typed.strip().lower() for typed in dict.fromkeys(unknown)] + [name.lower() for name in idle]
    return RawOptions(from_file | direct, from_file), ignored


def _in_use(known: Mapping[str, str]) -> list[str]:
    """A name that resembles an option of a feature that is off does no harm, and is no reason to stop a query."""
    plain = known.get("kafka.security.protocol", SecurityProtocol.PLAINTEXT).upper() == SecurityProtocol.PLAINTEXT
    untyped = not known.keys() & {"keyFormat", "valueFormat"}
    secure = ("kafka.ssl.", "kafka.sasl.")
    return [name for name in OPTIONS if not (plain and name.startswith(secure)) and not (untyped and name in PARSING)]
