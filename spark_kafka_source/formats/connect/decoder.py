"""Decodes a column of Connect's records, in runs that share a schema."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import RecordError
from .. import types
from ..base import Context, Decoded, Decoder, Extra
from ..columns import last_headers
from ..malformed import BadSchema, Malformed
from ..new_fields import trees
from ..new_fields.by_writer import rescued
from ..settings import NewFields, TypedColumn
from .converting import Conversion, stored_paths
from .shapes import Shape, parts_of, with_new_fields
from .writers import writers_of

_NO_WRITER = object()  # Of a run of nulls and bad values.
_LONGEST_ADVICE = 20_000  # Characters of a schema in an error.


class _Prepared(NamedTuple):
    shape: Shape
    decoder: Decoder
    tree: trees.Tree  # Of the row. It is empty unless there are new fields to report.
    ddl: str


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
        return "all of its fields are null in every record of this task." if empty else None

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
            shape = prepared.shape
            pieces = prepared.decoder.decode(pa.record_batch({self._column.name: payloads}))
        done = 0
        for stored, own, extras in pieces:
            count, conversion = len(stored), Conversion(self._context, pinned=self._column.pinned)
            values = self.finish(conversion, stored, shape, pa.array(range(count)))
            earlier = {row - done: reason for row, reason in problems.items() if done <= row < done + count}
            if found := conversion.problems | own | earlier:
                values = values.take(pa.array([None if row in found else row for row in range(count)], pa.int64()))
            if not self._met_a_field and (rows := self.rows_in(values)) is not None and pa.types.is_struct(rows.type):
                self._met_a_row |= rows.null_count < count
                self._met_a_field = any(field.null_count < count for field in rows.flatten())
            if not isinstance(prepared, str) and prepared.tree:
                extras = [self._extra(writer, prepared, payloads.slice(done, count))]
            yield Decoded(values, found, extras)
            done += count

    def _extra(self, writer: Hashable, prepared: _Prepared, payloads: pa.Array) -> Extra:
        tree = dict.fromkeys(self._context.row_fields, prepared.tree) or prepared.tree
        rescue = partial(rescued, payloads, self._writers, writer, tree, self._column.name, self._context)
        return Extra(range(len(payloads)), tuple(trees.new_paths(prepared.tree)), rescue, ddl=prepared.ddl)

    def _prepare(self, writer: Hashable) -> _Prepared | str:
        """Or why its records are bad."""
        try:
            shape = self._writers.shape(writer, self._whole)
            decoder = self._writers.decoder(writer, shape, list(stored_paths(shape, self._wanted)))
        except Malformed as problem:
            return str(problem)
        except BadSchema as reason:  # The registry took it, so no record is to blame.
            raise RecordError(f"Cannot use the schema of a record's {self._column.name}: {reason}.") from None
        if self._column.policy is NewFields.IGNORE:
            return _Prepared(shape, decoder, {}, "")
        written, known = shape.kind, self._whole
        for name in self._context.row_fields[:1]:
            written, known = parts_of(written).get(name, pa.null()), parts_of(known)[name]
        if not any(trees.new_paths(tree := trees.by_name(written, known))):
            return _Prepared(shape, decoder, {}, "")
        ddl = types.to_ddl(with_new_fields(known, written))
        return _Prepared(shape, decoder, tree, ddl if len(ddl) < _LONGEST_ADVICE and ddl.isprintable() else "")
