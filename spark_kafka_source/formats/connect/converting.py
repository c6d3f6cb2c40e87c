"""Arrays as a writer stored them, to the reader's type."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .. import types
from ..base import Context
from ..json.plan import TOKEN
from ..json.scalars import FIRST_MICROS, LAST_MICROS
from ..settings import TimeUnit
from . import scalars
from .shapes import ITEM, Meaning, Shape, parts_of

_INFINITIES = pa.array([9223372036825200000, -9223372036832400000])  # PostgreSQL's, as Debezium writes them.


class Conversion:
    """Of one piece of a column. A value that does not convert becomes null, and its row gets a problem."""

    def __init__(self, context: Context, *, pinned: bool) -> None:
        """`pinned` says that the user chose the types."""
        self._pinned = pinned
        self.problems: dict[int, str] = {}
        self._context = context

    def convert(self, array: pa.Array, shape: Shape, wanted: pa.DataType, path: str, rows: pa.Array) -> pa.Array:
        """`rows` has the record's place for each value."""
        if array.null_count == len(array):
            return pa.nulls(len(array), wanted)
        if shape.meaning is Meaning.BOXED:
            return self.convert(pc.struct_field(array, [0]), Shape(shape.kind), wanted, path, rows)
        if shape.parts and wanted.id == shape.stored.id and wanted != types.VARIANT:
            if pa.types.is_struct(wanted):
                return self._struct(array, shape.parts, wanted, path, rows)
            if pa.types.is_list(wanted) or wanted.key_type == shape.stored.key_type:
                return self._items(array, shape.parts[ITEM], wanted, path, rows)
        result = self._scalars(array, shape, wanted)
        if result.null_count > array.null_count:
            lost = rows.filter(pc.and_(array.is_valid(), result.is_null()))
            self.blame(lost, f"{f'its field {path}' if path else 'it'} does not fit {_advised(shape, wanted)}")
        return result

    def blame(self, rows: pa.Array, reason: str) -> None:
        self.problems = dict.fromkeys(rows.to_pylist(), reason) | self.problems

    def _struct(self, array: pa.Array, parts: Mapping[str, Shape], wanted: Any, path: str, rows: pa.Array) -> pa.Array:
        stored = dict(zip((field.name for field in array.type), array.flatten(), strict=True))
        theirs = types.matched(kinds := parts_of(wanted), stored)
        fields = [
            self.convert(stored[theirs[name]], parts[theirs[name]], kind, f"{path}.{name}".removeprefix("."), rows)
            if name in theirs
            else pa.nulls(len(array), kind)
            for name, kind in kinds.items()
        ]
        return pa.Array.from_buffers(wanted, len(array), [array.is_valid().buffers()[1]], children=fields)

    def _items(self, array: pa.Array, shape: Shape, wanted: Any, path: str, rows: pa.Array) -> pa.Array:
        whole = pa.concat_arrays([array])  # It starts at its first item.
        lists = pa.ListArray.from_arrays(whole.offsets, whole.values)
        owners, is_map = rows.take(pc.list_parent_indices(lists)), pa.types.is_map(wanted)
        items = self.convert(
            whole.items if is_map else whole.values, shape, parts_of(wanted)[ITEM], f"{path}[]", owners
        )
        if is_map:
            items = pa.StructArray.from_arrays([whole.keys, items], fields=list(wanted.field(0).type))
        return pa.Array.from_buffers(wanted, len(whole), whole.buffers()[:2], children=[items])

    def _scalars(self, array: pa.Array, shape: Shape, wanted: pa.DataType) -> pa.Array:
        stored, plain = array.type, shape.meaning is Meaning.PLAIN
        # A time's stored form is given only to one who asks for that type.
        as_stored = plain or (self._pinned and (stored == wanted or pa.types.is_integer(wanted)))
        if stored == wanted and as_stored:
            return array
        if pa.types.is_integer(stored) and pa.types.is_temporal(wanted):
            unit = self._context.time_unit
            if plain and self._pinned and (wanted != types.DURATION or unit is not TimeUnit.SECONDS):
                return _times(array, unit.per_second, wanted)
            if scalars.same_kind_of_time(shape, wanted):
                return _times(array, shape.per_second, wanted)
            return pa.nulls(len(array), wanted)
        if pa.types.is_timestamp(stored) and pa.types.is_timestamp(wanted):
            return array.cast(pa.int64()).cast(wanted)
        if as_stored:
            return _widened(array, wanted)
        if shape.meaning is Meaning.INSTANT and stored == pa.string() and wanted == types.TIMESTAMP:
            with suppress(pa.ArrowInvalid):
                return _times(array.cast(wanted).cast(pa.int64()), 10**6, wanted)
        convert = scalars.converter(shape, wanted, self._context.zone, self._context.time_unit)
        array = array.flatten()[0] if stored == TOKEN else array
        return _one_by_one(array, convert, wanted) if convert else pa.nulls(len(array), wanted)


def stored_paths(shape: Shape, wanted: pa.DataType) -> Iterator[tuple[str, ...]]:
    """The writer's fields that a conversion to that type needs."""
    if not (shape.parts and pa.types.is_struct(shape.stored) and pa.types.is_struct(wanted)):
        yield ()
        return
    yield (types.NO_FIELD,)
    kinds = parts_of(wanted)
    for own, name in types.matched(kinds, shape.parts).items():
        yield from ((name, *path) for path in stored_paths(shape.parts[name], kinds[own]))


def _times(array: pa.Array, per_second: int, wanted: pa.DataType) -> pa.Array:
    numbers = array.cast(pa.int64())
    if wanted == pa.date32():
        return _within(numbers, scalars.FIRST_DAY, scalars.LAST_DAY).cast(pa.int32()).cast(wanted)
    if per_second > 10**6:
        numbers = pc.if_else(pc.is_in(numbers, _INFINITIES), None, _within(numbers, 1000 - 2**63, 2**63 - 1))
        return pc.divide(pc.subtract(numbers, pc.if_else(pc.less(numbers, 0), 999, 0)), 1000).cast(wanted)
    factor = 10**6 // per_second
    return pc.multiply(_within(numbers, FIRST_MICROS // factor, LAST_MICROS // factor), factor).cast(wanted)


def _within(numbers: pa.Array, least: int, most: int) -> pa.Array:
    return pc.if_else(pc.and_(pc.greater_equal(numbers, least), pc.less_equal(numbers, most)), numbers, None)


def _widened(array: pa.Array, wanted: pa.DataType) -> pa.Array:
    """Only where no digit is lost."""
    stored = array.type
    exact = pa.types.is_integer(stored) or pa.types.is_decimal(stored)
    if exact and wanted == pa.string():
        return array.cast(wanted) if pa.types.is_integer(stored) else _one_by_one(array, "{:f}".format, wanted)
    if pa.types.is_integer(stored) and pa.types.is_integer(wanted):
        most = 2 ** (wanted.bit_width - 1) - 1
        return _within(array.cast(pa.int64()), -most - 1, most).cast(wanted)
    if pa.types.is_integer(stored) and wanted == pa.float64():
        return _within(array.cast(pa.int64()), -(2**53), 2**53).cast(wanted)
    if pa.types.is_floating(stored) and wanted == pa.string():
        return array.cast(wanted)
    if exact and pa.types.is_decimal(wanted):
        return _one_by_one(array, lambda number: scalars.rescaled(wanted, number), wanted)
    return array.cast(wanted) if (stored, wanted) == (pa.float32(), pa.float64()) else pa.nulls(len(array), wanted)


def _one_by_one(array: pa.Array, convert: scalars.Convert, wanted: pa.DataType) -> pa.Array:
    results: list[Any] = []
    for value in array.to_pylist():
        try:
            results.append(None if value is None else convert(value))
        except (ValueError, ArithmeticError, KeyError, TypeError, RecursionError):
            results.append(None)
    if pa.types.is_decimal(wanted):
        words = [None if each is None else each.to_bytes(16, "little", signed=True) for each in results]
        return pa.array(words, pa.binary(16)).view(wanted)
    return pa.array(results, wanted)


def _advised(shape: Shape, wanted: pa.DataType) -> str:
    name = types.name_of(wanted)
    if shape.meaning is Meaning.DECLARED and pa.types.is_decimal(wanted):
        return f"{name} as Base64 or a number. Under decimal.handling.mode=string, declare it as STRING"
    if shape.meaning in (Meaning.DECLARED, Meaning.PLAIN) and pa.types.is_temporal(wanted):
        return f"{name}. Check timestampUnit"
    return f"{name}. A schema in DDL can choose another type, such as STRING for a number"
