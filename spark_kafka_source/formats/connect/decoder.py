"""Decodes a column of Connect's records, in runs that share a schema."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib import import_module

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import RecordError
from .. import types
from ..base import Context, Decoded, Decoder
from ..columns import last_headers
from ..malformed import BadSchema, Malformed
from ..settings import TypedColumn
from ..table import FORMATS, format_named
from .converting import Conversion
from .shapes import ITEM, Shape, parts_of
from .writers import Writers

_NO_WRITER = object()  # Of a run of nulls and bad values.


def writers_of(column: TypedColumn, context: Context) -> Writers:
    module = import_module(f"..{FORMATS[column.format]}.connect", __package__)
    found: Writers = getattr(module, f"{column.format.title()}Writers")(format_named(column.format), column, context)
    return found


class ConnectDecoder(Decoder):
    def __init__(self, column: TypedColumn, context: Context, whole: pa.DataType, wanted: pa.DataType) -> None:
        """`wanted` is the reader's type `whole`, without the fields that nobody needs."""
        self._column = column
        self._context = context
        self._whole, self._wanted = whole, wanted
        self._writers = writers_of(column, context)
        self._met_a_row = self._met_a_field = False
        self._prepared = lru_cache(maxsize=64)(self._prepare)

    def decode(self, records: pa.RecordBatch) -> Iterator[Decoded]:
        values, name = records[self._column.name], self._writers.header_name
        headers = last_headers(records["headers"], name) if name and "headers" in records.schema.names else None
        if headers is None and (whole := self._one_run(values)):
            yield from self._run(*whole, {})
            return
        run: list[bytes | None] = []
        problems: dict[int, str] = {}
        current: Hashable = _NO_WRITER
        for row, value in enumerate(values.to_pylist()):
            if value is not None:
                try:
                    writer, value = self._writers.open(value, headers[row] if headers else None)
                except Malformed as problem:
                    problems[len(run)], value = str(problem), None
                else:
                    if writer is not current and writer != current and current is not _NO_WRITER:
                        yield from self._run(current, pa.array(run, pa.binary()), problems)
                        run, problems = [], {}
                    current = writer
            run.append(value)
        yield from self._run(current, pa.array(run, pa.binary()), problems)

    def finish(self, conversion: Conversion, stored: pa.Array, shape: Shape, rows: pa.Array) -> pa.Array:
        """From a piece as its writer stored it to the column's values."""
        return conversion.convert(stored, shape, self._wanted, "", rows)

    def rows_in(self, values: pa.Array) -> pa.Array | None:
        """The part that the user's schema describes, if all of it is read."""
        return values if () in self._column.needed else None

    def doubt(self) -> str | None:
        empty = self._met_a_row and not self._met_a_field
        return "all of its fields are null in every record of this task. Names are case-sensitive" if empty else None

    def growing(self, shape: Shape) -> list[tuple[Shape, pa.DataType]]:
        """The parts in which a new field would be missed, with their types."""
        return [(shape, self._whole)] if () in self._column.needed else []

    def _one_run(self, values: pa.Array) -> tuple[Hashable, pa.Array] | None:
        """Nearly every batch has one schema, and then takes no step for each record."""
        if len(values) and values[0].is_valid:
            with suppress(Malformed):
                self._writers.open(values[0].as_py(), None)
        if (latest := self._writers.latest()) is None:
            return None
        writer, prefix, replacement = latest
        if pc.equal(pc.binary_slice(values, 0, len(prefix)), prefix).false_count:
            return None
        return writer, pc.binary_replace_slice(values, 0, len(prefix), replacement)

    def _run(self, writer: Hashable, payloads: pa.Array, problems: dict[int, str]) -> Iterator[Decoded]:
        prepared = "" if writer is _NO_WRITER else self._prepared(writer)
        if isinstance(prepared, str):
            shape, nulls = Shape(pa.null()), pa.nulls(len(payloads))
            pieces = iter([Decoded(nulls, {row: prepared for row, each in enumerate(payloads) if each.is_valid})])
        else:
            shape, decoder = prepared
            pieces = decoder.decode(pa.record_batch({self._column.name: payloads}))
        done = 0
        for stored, own in pieces:
            count, conversion = len(stored), Conversion(self._context, pinned=self._column.pinned)
            values = self.finish(conversion, stored, shape, pa.array(range(count)))
            earlier = {row - done: reason for row, reason in problems.items() if done <= row < done + count}
            if found := conversion.problems | own | earlier:
                values = values.take(pa.array([None if row in found else row for row in range(count)], pa.int64()))
            if not self._met_a_field and (rows := self.rows_in(values)) is not None and pa.types.is_struct(rows.type):
                self._met_a_row |= rows.null_count < count
                self._met_a_field = any(field.null_count < count for field in rows.flatten())
            yield Decoded(values, found)
            done += count

    def _prepare(self, writer: Hashable) -> tuple[Shape, Decoder] | str:
        """Or why its records are bad."""
        name = self._column.name
        try:
            shape = self._writers.shape(writer, self._whole)
            decoder = self._writers.decoder(writer, shape, list(_paths(shape, self._wanted)))
        except Malformed as problem:
            return str(problem)
        except BadSchema as reason:  # The registry took it, so no record is to blame.
            raise RecordError(f"Cannot use the schema of a record's {name}: {reason}.") from None
        new = [] if self._column.pinned else [each for pair in self.growing(shape) for each in _new_fields(*pair)]
        if new:
            raise RecordError(
                f"The {name}s now have the field {new[0]}, which they lacked at load(). Start the query again to get "
                f"it. If that does not help, or to leave new fields out, give those that you want in {name}Schema."
            )
        return shape, decoder


def _paths(shape: Shape, wanted: pa.DataType) -> Iterator[tuple[str, ...]]:
    if not (shape.parts and pa.types.is_struct(shape.stored) and pa.types.is_struct(wanted)):
        yield ()
        return
    yield (types.NO_FIELD,)
    for name, kind in parts_of(wanted).items():
        if name in shape.parts:
            yield from ((name, *path) for path in _paths(shape.parts[name], kind))


def _new_fields(shape: Shape, known: pa.DataType) -> Iterator[str]:
    kinds = parts_of(known)
    for name, part in shape.parts.items() if shape.stored.id == known.id else ():
        if name not in kinds:
            yield name
        else:
            yield from (inner if name == ITEM else f"{name}.{inner}" for inner in _new_fields(part, kinds[name]))
