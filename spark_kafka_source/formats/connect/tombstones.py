"""A change feed's tombstones: records with a key and no value. Debezium writes one after each delete.

Compaction removes the delete first. A reader that comes later sees only the tombstone, which must then delete the row.
"""

from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from ...logger import log
from ..base import Context
from ..settings import NewFields, Tombstones, TypedColumn
from ..table import format_named
from .decoder import ConnectDecoder


class TombstoneRule:
    """One task's."""

    def __init__(self, choice: Tombstones, key: TypedColumn, context: Context) -> None:
        """`context` is for the keys."""
        self._choice = choice
        self._key = key
        self._warned = False
        self._context = context
        self._deleted: dict[tuple[str, int], tuple[int, bytes]] = {}  # Each partition's last delete, and its key.
        self._decoder: ConnectDecoder | None = None

    def apply(self, arrays: dict[str, pa.Array], keys: pa.Array, tombstones: pa.Array) -> pa.Array:
        """Makes deletes of some of them, in `arrays`. Returns which rows are to be left out."""
        if self._choice is Tombstones.DROP:
            return tombstones
        deletes = tombstones
        if self._choice is Tombstones.AUTO:
            deletes = self._alone(arrays, keys, pc.and_(tombstones, keys.is_valid()))
            if deletes.true_count and self._readable:
                arrays["value"] = self._with_keys(arrays, keys, deletes)
            if not self._warned and pc.and_(deletes, arrays["value"].is_null()).true_count:
                self._warned = True
                log.warning(
                    "A tombstone's key does not give the row's fields, so its delete has a null value. Set keyFormat, "
                    "or delete by the column key."
                )
        arrays["op"] = pc.if_else(deletes, "d", arrays["op"])
        return pc.and_not(tombstones, deletes)

    def _alone(self, arrays: dict[str, pa.Array], keys: pa.Array, tombstones: pa.Array) -> pa.Array:
        """Those that do not come straight after their delete event."""
        places = [arrays.get(name) for name in ("topic", "partition", "offset")]
        either = pc.or_kleene(tombstones, pc.equal(arrays["op"], "d")).fill_null(False)
        if not either.true_count or any(each is None for each in places):
            return tombstones
        alone = []
        columns = (each.filter(either).to_pylist() for each in (*places, keys, tombstones) if each is not None)
        for topic, partition, offset, key, is_tombstone in zip(*columns, strict=True):
            alone.append(is_tombstone and self._deleted.get((topic, partition)) != (offset - 1, key))
            if not is_tombstone:
                self._deleted[topic, partition] = offset, key
        return pc.replace_with_mask(either, either, pa.array(alone, pa.bool_()))

    @cached_property
    def _readable(self) -> bool:
        form = format_named(self._key.format)
        return form.has_schema and bool(not form.needs_writer or self._key.schemas or self._context.writer_schemas)

    def _with_keys(self, arrays: dict[str, pa.Array], keys: pa.Array, deletes: pa.Array) -> pa.Array:
        """As in a delete event, the row holds its key's fields. It stays null if the key does not parse."""
        rows = arrays["value"]
        if self._decoder is None:
            column = replace(self._key, pinned=True, new_fields=NewFields.IGNORE)
            self._decoder = ConnectDecoder(column, self._context, rows.type, rows.type)
        records = {"key": keys} | ({"headers": arrays["headers"]} if "headers" in arrays else {})
        pieces = [piece.values for piece in self._decoder.decode(pa.record_batch(records).filter(deletes))]
        among_keys = pc.add(pc.cumulative_sum(deletes.cast(pa.int64())), len(rows) - 1)
        return pa.concat_arrays([rows, *pieces]).take(pc.if_else(deletes, among_keys, pa.array(range(len(rows)))))
