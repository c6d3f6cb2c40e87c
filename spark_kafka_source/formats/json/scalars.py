"""JSON values that the kernel passes on, converted as `from_json` does. Each raises ValueError for a misfit."""

import base64
import json
import re
from datetime import date, datetime, timedelta, tzinfo
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from typing import Any

from ...times import zone as parse_zone
from ..settings import TimeUnit

_MAX_NUMBER_CHARS = 1000
_EXACT = Context(prec=39, rounding=ROUND_HALF_UP)
_FLOOR = Context(prec=39, rounding=ROUND_FLOOR)
_EPOCH = datetime(1970, 1, 1)
FIRST_MICROS, LAST_MICROS = ((end - _EPOCH) // timedelta(microseconds=1) for end in (datetime.min, datetime.max))
_NOT_NUMBERS = {b"NaN": b"nan", b"Infinity": b"inf", b"+Infinity": b"inf", b"+INF": b"inf"}
_NOT_NUMBERS |= {b"-Infinity": b"-inf", b"-INF": b"-inf"}
_DAY = r"\+?(\d{4})(?:-(\d\d?)(?:-(\d\d?)%s)?)?"
_DATE = re.compile(_DAY % "(?:[ T].*)?", re.ASCII)
_TIMESTAMP = re.compile(_DAY % r"(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))? *([^\d. ].*)?)?)?)?", re.ASCII)


class Misfit(ValueError):
    """One that can say why. Its text is a clause."""


class _Number(str):
    """As it was written."""


def refuse(token: bytes) -> bytes:
    raise ValueError


def integer(token: bytes) -> int:
    return int(token[:_MAX_NUMBER_CHARS])


def floating(token: bytes) -> bytes:
    """As text, for Arrow to convert."""
    return _NOT_NUMBERS.get(token.strip(b'"')) or refuse(token)


def decimal(scale: int, token: bytes) -> int:
    text = _text(token).replace(",", "") if token.startswith(b'"') else token.decode()
    if len(text) > _MAX_NUMBER_CHARS or not re.fullmatch(r"[+-]?[0-9.]+([eE][+-]?[0-9]+)?", text):
        raise ValueError
    return int(Decimal(text).quantize(Decimal(1).scaleb(-scale), context=_EXACT).scaleb(scale, _EXACT))


def string(token: bytes) -> bytes:
    """Any other value becomes its JSON text, as Jackson would write it again, but with numbers as they were."""
    if token.startswith(b'"'):
        return _text(token).encode(errors="replace")
    numbers: dict[str, Any] = dict.fromkeys(("parse_float", "parse_int", "parse_constant"), _Number)
    return _written(json.loads(token.decode(), object_pairs_hook=tuple, **numbers)).encode(errors="replace")


def variant(token: bytes) -> tuple[bytes, bytes]:
    from pyspark.sql.types import VariantVal

    parsed = VariantVal.parseJson(token.decode())
    return parsed.value, parsed.metadata


def binary(token: bytes) -> bytes:
    return base64.b64decode("".join(_text(token).split()), validate=True)


def day(token: bytes) -> int:
    text = _text(token).strip()
    if found := _DATE.fullmatch(text):
        return (date(*(int(part or 1) for part in found.groups())) - _EPOCH.date()).days
    raise ValueError


def timestamp(default: tzinfo | None, unit: TimeUnit, token: bytes) -> int:
    """`default` is None for the type without a zone, which then may not have one."""
    if not token.startswith(b'"'):
        return _since_1970(unit, token)
    found = _TIMESTAMP.fullmatch(_text(token).strip())
    if not found or (found[8] and not default):
        raise ValueError
    year, month, day, hour, minute, second, fraction, named = found.groups()
    local = datetime(int(year), int(month or 1), int(day or 1), int(hour or 0), int(minute or 0), int(second or 0))
    offset = local.replace(tzinfo=parse_zone(named) if named else default).utcoffset() or timedelta()
    return (local - _EPOCH - offset) // timedelta(microseconds=1) + int((fraction or "").ljust(6, "0")[:6])


def _since_1970(unit: TimeUnit, token: bytes) -> int:
    if len(token) > _MAX_NUMBER_CHARS or not (number := Decimal(token.decode())).is_finite():
        raise ValueError
    micros = _FLOOR.divide(_FLOOR.multiply(number, 1_000_000), unit.per_second)
    if not FIRST_MICROS <= micros < LAST_MICROS + 1:
        raise Misfit(f"as {unit} since 1970, its number lies outside the years 1 to 9999. Set timestampUnit")
    return int(micros.to_integral_value(ROUND_FLOOR))


def offset_at(zone: tzinfo, local_seconds: int) -> int:
    return int((zone.utcoffset(_EPOCH + timedelta(0, local_seconds)) or timedelta()).total_seconds())


def _text(token: bytes) -> str:
    if not token.startswith(b'"'):
        raise ValueError
    text: str = json.loads(token.decode()) if b"\\" in token else token[1:-1].decode()
    return text


def _written(value: Any) -> str:
    match value:
        case tuple():
            return "{" + ",".join(f"{_written(name)}:{_written(member)}" for name, member in value) + "}"
        case list():
            return "[" + ",".join(map(_written, value)) + "]"
        case _Number():
            return str(value)
        case str():
            # Jackson escapes both halves of a surrogate pair, and writes its escapes in capitals.
            units = re.sub("[\U00010000-\U0010ffff\ud800-\udfff]+", lambda m: json.dumps(m[0])[1:-1], _quoted(value))
            return re.sub(r"\\(?:u(....)|.)", lambda m: f"\\u{m[1].upper()}" if m[1] else m[0], units)
    return json.dumps(value)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
