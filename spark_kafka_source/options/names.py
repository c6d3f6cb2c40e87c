"""What becomes of an option's name: known, refused, taken for a typing mistake, or ignored."""

import difflib
import re
from collections.abc import Collection, Mapping

from .. import logger
from ..errors import OptionError
from ..model import listing
from . import properties
from .choices import SecurityProtocol
from .raw import RawOptions
from .table import ALIASES, FOR_OTHER_CLIENTS, HARMLESS, MISTAKEN, OPTIONS, PARSING, REFUSED

_KNOWN = {name.lower(): name for name in OPTIONS} | ALIASES
# Confluent's clients keep these in the same file, with or without the prefix schema.registry.
_REGISTRY = {
    f"kafka.{prefix}{name.partition('.')[2]}": name
    for name in PARSING
    if name.startswith("schemaRegistry.")
    for prefix in ("schema.registry.", *([""] if ".auth." in name else []))
}
_SECURITY = ("kafka.ssl.", "kafka.sasl.")
# Ways to say one thing. An option that uses one way outranks the file's use of another.
_FORMS = [
    (
        {"kafka.sasl.jaas.config"},
        {"kafka.sasl.username", "kafka.sasl.password"},
    ),
    (
        {"kafka.sasl.jaas.config"},
        {f"kafka.sasl.oauthbearer.client.credentials.client.{part}" for part in ("id", "secret")},
    ),
    ({"kafka.ssl.truststore.location"}, {"kafka.ssl.truststore.certificates"}),
    ({"kafka.ssl.keystore.location"}, {"kafka.ssl.keystore.key", "kafka.ssl.keystore.certificate.chain"}),
]
_NEAR = 0.85  # difflib's ratio: about one wrong letter in seven.
_PLACEHOLDER = re.compile(r"\$\{[\w.-]+:[^}]*\}")


def sort_names(options: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Stripped values under the table's spelling of their names, configFile's too, and the names that are ignored."""
    known: dict[str, str] = {}
    unknown = []
    for spelled, value in options.items():
        typed = spelled.removeprefix("option.")  # SQL's catalog passes a table's options with and without this.
        name = _KNOWN.get(typed.strip().lower())
        if name is None:
            unknown.append(typed)
        elif known.setdefault(name, value.strip()) != value.strip():
            raise OptionError(f"The option {name} is given twice, with different values. Remove one.")
    direct, known = known, _from_file(known) | known
    candidates = _in_use(known)
    idle = [name for name in direct if name in PARSING and name not in candidates]
    for typed in unknown:
        lower = typed.strip().lower()
        if lower in HARMLESS:
            continue
        meant = _near_miss(lower, candidates)
        _check_allowed(lower, meant)
        if meant:
            raise OptionError(f"Unknown option '{typed}'. Did you mean {meant}? Correct or remove it.")
    return known, [typed.strip().lower() for typed in dict.fromkeys(unknown)] + [name.lower() for name in idle]


def _from_file(direct: Mapping[str, str]) -> dict[str, str]:
    path = RawOptions(direct)["configFile"]
    if path is None:
        return {}
    written = properties.load(path).items()
    entries = {"kafka." + name.strip().lower().removeprefix("kafka."): value.strip() for name, value in written}
    rivals = [*_FORMS, *(forms[::-1] for forms in _FORMS)]
    outranked = {name for form, other in rivals if direct.keys() & form for name in other}
    outranked.discard("kafka.sasl.jaas.config")  # It has other settings too, and yields to both other forms anyway.
    found, ignored = {}, []
    for lower, value in entries.items():
        name = _KNOWN.get(lower) or _REGISTRY.get(lower)
        if lower in FOR_OTHER_CLIENTS or name in direct or name in outranked:
            continue
        # What stands left of the separator on a broken line may be a password. Only a setting's name has this form.
        if name is None and re.fullmatch(r"kafka(\.[a-z]+){2,}", lower):
            if lower.startswith((*_SECURITY, "kafka.security.")) and lower not in HARMLESS and value:
                _check_allowed(lower, _near_miss(lower, OPTIONS))
            ignored.append(lower.removeprefix("kafka."))
        elif name and "\ufffd" in value:
            raise OptionError(f"The value for {name} in {path} is not UTF-8. Save the file as UTF-8, or use \\uXXXX.")
        elif name and "kafka.config.providers" in entries and _PLACEHOLDER.search(value):
            raise OptionError(f"The value for {name} in {path} comes from a config provider. Give it as an option.")
        elif name:
            found[name] = value
    if ignored:
        logger.configure(RawOptions(direct)["logLevel"])
        logger.log.info("Ignoring settings in %s that zkafka does not use: %s", path, listing(ignored, most=50))
    return found


def _check_allowed(lower: str, meant: str | None) -> None:
    for refused, reason in REFUSED.items():
        if lower == refused or (refused.endswith(".") and lower.startswith(refused)):
            hint = f" Did you mean {meant}?" if meant and refused.endswith(".") else ""
            raise OptionError(f"The option {lower} is not supported: {reason}.{hint}")


def _in_use(known: Mapping[str, str]) -> list[str]:
    """A name that resembles an option of a feature that is off does no harm, and is no reason to stop a query."""
    plain = known.get("kafka.security.protocol", SecurityProtocol.PLAINTEXT).upper() == SecurityProtocol.PLAINTEXT
    untyped = not known.keys() & {"keyFormat", "valueFormat"}
    return [
        name for name in OPTIONS if not (plain and name.startswith(_SECURITY)) and not (untyped and name in PARSING)
    ]


def _letters(name: str) -> str:
    return re.sub(r"^kafka[._]|[^a-z]", "", name.lower())


def _near_miss(name: str, known: Collection[str]) -> str | None:
    candidates = {_letters(each): each for each in known} | {_letters(name): m for name, m in MISTAKEN.items()}
    matches = difflib.get_close_matches(_letters(name[:100]), candidates, n=1, cutoff=_NEAR)
    return candidates[matches[0]] if matches else None
