"""One Connect value to the reader's type. Each function raises ValueError for one that would become another."""

import base64
import binascii
import json
import re
from collections.abc import Callable
from datetime import UTC, date, tzinfo
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa

from .. import types
from ..json import scalars
from ..json.plan import TOKEN
from ..settings import TimeUnit
from .shapes import Meaning, Shape

_EPOCH_DAY = date(1970, 1, 1).toordinal()
FIRST_DAY, LAST_DAY = date.min.toordinal() - _EPOCH_DAY, date.max.toordinal() - _EPOCH_DAY
_MAX_DIGITS = 1000  # Converting a number takes time by the square of its length.
_TIME = re.compile(r"([0-9]{2}):([0-9]{2})(?::([0-9]{2})(?:\.([0-9]*))?)?Z?")

Convert = Callable[[Any], int | str]


def converter(shape: Shape, wanted: pa.DataType, zone: tzinfo, unit: TimeUnit) -> Convert | None:
    """To a decimal's unscaled number, to days or microseconds, or to text."""
    if shape.meaning is Meaning.DECLARED:
        return partial(_declared, wanted, zone, unit)
    if shape.meaning is Meaning.DECIMAL:
        if not (pa.types.is_decimal(wanted) or wanted == pa.string()):
            return None
        if shape.stored == TOKEN and pa.types.is_decimal(wanted) and wanted.scale == shape.scale:
            return partial(_at_its_scale, wanted, 10**wanted.precision)
        read = _token if shape.stored == TOKEN else _decimal
        return lambda stored: _fitted(wanted, *read(shape.scale or 0, stored))
    if not same_kind_of_time(shape, wanted):
        return None
    if shape.stored == pa.string():
        return partial(_iso, shape.meaning)
    return _day_of if shape.meaning is Meaning.DATE else _time_of


def same_kind_of_time(shape: Shape, wanted: pa.DataType) -> bool:
    """A time without a zone may be read as one in UTC, and the other way round."""
    return shape.meaning is not Meaning.PLAIN and bool(pa.types.is_temporal(wanted) and shape.kind.id == wanted.id)


def rescaled(wanted: pa.DataType, number: int | Decimal) -> int | str:
    return _fitted(wanted, *_number(str(number).encode()))


def _at_its_scale(wanted: pa.DataType, limit: int, token: bytes) -> int | str:
    """The usual case, in fewer steps."""
    if 2 < len(token) < _MAX_DIGITS and token[0] == token[-1] == ord('"') and b"\\" not in token:
        number = int.from_bytes(binascii.a2b_base64(token[1:-1], strict_mode=True), signed=True)
        if -limit < number < limit:
            return number
    return _fitted(wanted, *_token(wanted.scale, token))


def _token(scale: int, token: bytes) -> tuple[int, int]:
    return _decimal(scale, scalars.binary(token)) if token.startswith(b'"') else _number(token)


def _decimal(scale: int, stored: Any) -> tuple[int, int]:
    """Its unscaled number, and its scale."""
    if isinstance(stored, dict):
        return _decimal(stored["scale"], stored["value"] or b"")
    if not isinstance(stored, bytes) or not isinstance(scale, int) or not 0 < len(stored) <= _MAX_DIGITS:
        raise ValueError
    return int.from_bytes(stored, signed=True), scale


def _number(token: bytes) -> tuple[int, int]:
    if len(token) > _MAX_DIGITS or not (number := Decimal(token.decode())).is_finite():
        raise ValueError
    sign, digits, exponent = number.as_tuple()
    return int("-" * sign + "".join(map(str, digits))), -int(exponent)


def _fitted(wanted: pa.DataType, unscaled: int, scale: int) -> int | str:
    if abs(scale) > _MAX_DIGITS:
        raise ValueError
    if wanted == pa.string():
        return f"{Decimal(f'{unscaled}E{-scale}'):f}"
    shift: int = wanted.scale - scale
    number, lost = (unscaled * 10**shift, 0) if shift >= 0 else divmod(unscaled, 10**-shift)
    if lost or abs(number) >= 10**wanted.precision:
        raise ValueError
    return int(number)


def _iso(meaning: Meaning, text: str) -> int:
    if meaning is Meaning.DATE:
        return date.fromisoformat(text.removesuffix("Z")).toordinal() - _EPOCH_DAY
    if meaning is not Meaning.TIME:
        return scalars.timestamp(UTC, TimeUnit.SECONDS, json.dumps(text).encode())
    if not (found := _TIME.fullmatch(text)):
        raise ValueError
    seconds = int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3] or 0)
    return seconds * 10**6 + int((found[4] or "").ljust(6, "0")[:6])


def _day_of(parts: dict[str, int]) -> int:
    """Google's messages, which Confluent's converter writes."""
    return date(parts["year"], parts["month"], parts["day"]).toordinal() - _EPOCH_DAY


def _time_of(parts: dict[str, int]) -> int:
    return (parts["hours"] * 3600 + parts["minutes"] * 60 + parts["seconds"]) * 10**6 + parts["nanos"] // 1000


def _declared(wanted: pa.DataType, zone: tzinfo, unit: TimeUnit, token: bytes) -> int | str:
    quoted = token.startswith(b'"')
    if pa.types.is_timestamp(wanted):
        return scalars.timestamp(zone if wanted.tz else UTC if token.endswith(b'Z"') else None, unit, token)
    if wanted == types.DURATION:
        if not quoted and unit is TimeUnit.SECONDS:
            raise ValueError  # That is only the default: no type of Connect's counts seconds.
        return _iso(Meaning.TIME, json.loads(token)) if quoted else scalars.timestamp(None, unit, token)
    if wanted == pa.date32():
        day = _iso(Meaning.DATE, json.loads(token)) if quoted else scalars.integer(token)
        if not FIRST_DAY <= day <= LAST_DAY:
            raise ValueError
        return day
    if token.startswith(b"{"):
        parts = json.loads(token)
        stored = base64.b64decode(str(parts.get("value")), validate=True)
        return _fitted(wanted, *_decimal(parts["scale"], stored))
    if re.fullmatch(rb'"([0-9]+|Infinity)"', token):
        raise ValueError  # It is as good a number as it is Base64.
    return _fitted(wanted, *_token(wanted.scale, token))
