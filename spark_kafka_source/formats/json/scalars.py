"""JSON values that the kernel passes on, converted as `from_json` does. Each raises ValueError for a misfit."""

import base64
import json
import math
import re
from datetime import date, datetime, timedelta, tzinfo
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from ...times import zone as parse_zone

_MAX_NUMBER_CHARS = 1000
_EXACT = Context(prec=39, rounding=ROUND_HALF_UP)
_EPOCH = datetime(1970, 1, 1)
_NOT_NUMBERS = {b"NaN": b"nan", b"Infinity": b"inf", b"+Infinity": b"inf", b"+INF": b"inf"}
_NOT_NUMBERS |= {b"-Infinity": b"-inf", b"-INF": b"-inf"}
_DAY = r"\+?(\d{4})(?:-(\d\d?)(?:-(\d\d?)%s)?)?"
_DATE = re.compile(_DAY % "(?:[ T].*)?", re.ASCII)
_TIMESTAMP = re.compile(_DAY % r"(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))? *([^\d. ].*)?)?)?)?", re.ASCII)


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
    """Any other value becomes its JSON text, as Jackson would write it again."""
    if token.startswith(b'"'):
        return _text(token).encode(errors="replace")
    return _written(json.loads(token.decode(), object_pairs_hook=tuple)).encode(errors="replace")


def binary(token: bytes) -> bytes:
    return base64.b64decode("".join(_text(token).split()), validate=True)


def day(token: bytes) -> int:
    text = _text(token).strip()
    if found := _DATE.fullmatch(text):
        return (date(*(int(part or 1) for part in found.groups())) - _EPOCH.date()).days
    raise ValueError


def timestamp(default: tzinfo | None, token: bytes) -> int:
    """`default` is None for the type without a zone, which then may not have one."""
    if default and not token.startswith(b'"'):
        return integer(token) * 1_000_000
    found = _TIMESTAMP.fullmatch(_text(token).strip())
    if not found or (found[8] and not default):
        raise ValueError
    year, month, day, hour, minute, second, fraction, named = found.groups()
    local = datetime(int(year), int(month or 1), int(day or 1), int(hour or 0), int(minute or 0), int(second or 0))
    offset = local.replace(tzinfo=parse_zone(named) if named else default).utcoffset() or timedelta()
    return (local - _EPOCH - offset) // timedelta(microseconds=1) + int((fraction or "").ljust(6, "0")[:6])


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
        case float():
            return _java_double(value)
        case str():
            # Jackson escapes both halves of a surrogate pair, and writes its escapes in capitals.
            units = re.sub("[\U00010000-\U0010ffff\ud800-\udfff]+", lambda m: json.dumps(m[0])[1:-1], _quoted(value))
            return re.sub(r"\\(?:u(....)|.)", lambda m: f"\\u{m[1].upper()}" if m[1] else m[0], units)
    return json.dumps(value)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _java_double(value: float) -> str:
    if not math.isfinite(value):
        return f'"{json.dumps(value)}"'
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, _, exponent = f"{Decimal(repr(value)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
