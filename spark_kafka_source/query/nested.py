"""Fields of structs, entries of maps, and items of arrays."""

import difflib
from collections.abc import Collection
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..formats import types
from ..model import listing
from .terms import Refused, Term
from .values import Rows, Value


def spelled(term: Term, name: str, known: Collection[str], what: str) -> str:
    """As in Spark, letter case does not matter. Where it would, the exact spelling wins."""
    found = [each for each in known if each.lower() == name.lower()]
    if name in found or len(found) == 1:
        return name if name in found else found[0]
    if found:
        raise Refused(term, f"it could mean {listing(found, ' or ')}")
    spellings = {each.lower(): each for each in known}
    near = difflib.get_close_matches(name.lower(), spellings, 1)
    hint = f"Did you mean {spellings[near[0]]}" if near else f"There are {listing(known, most=30)}"
    raise Refused(term, f"there is no such {what}. {hint}")


def is_struct(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind)) and not types.is_variant(kind)


def member(term: Term, owner: Value) -> Value:
    kind, name = owner.kind, term.value
    if pa.types.is_map(kind):
        return _entry(term, owner)
    holder = kind.value_type if pa.types.is_list(kind) else kind
    if not isinstance(name, str):
        raise Refused(term, "only a map takes a number in brackets. For an array, use exists or array_contains")
    if not is_struct(holder):
        advice = f". Set {owner.path[0]}Format" if owner.path in (("key",), ("value",)) and owner.is_bytes else ""
        raise Refused(term, f"{owner.term} is {types.name_of(kind)}, and has no fields{advice}")
    name = spelled(term, name, [field.name for field in holder], "field")
    index = holder.get_field_index(name)
    inner = holder.field(index).type
    if holder is kind:
        path = owner.path and (*owner.path, name)
        return Value(term, inner, lambda rows: pc.struct_field(owner.run(rows), [index]), path=path)

    def of_each_item(rows: Rows) -> pa.Array:
        lists = owner.run(rows)
        items = [pc.struct_field(lists.values, [index])]
        return pa.Array.from_buffers(types.array_of(inner), len(lists), lists.buffers()[:2], -1, lists.offset, items)

    return Value(term, types.array_of(inner), of_each_item)


def _entry(term: Term, owner: Value) -> Value:
    keys = owner.kind.key_type
    whole = pa.types.is_integer(keys) and isinstance(term.value, int) and abs(term.value) < 1 << keys.bit_width - 1
    if not (whole or (keys == pa.string() and isinstance(term.value, str))):
        raise Refused(term, f"the keys of {owner.term} are {types.name_of(keys)}")
    key = pa.scalar(term.value, keys)
    return Value(term, owner.kind.item_type, lambda rows: pc.map_lookup(owner.run(rows), key, "first"))


def exists(term: Term, array: Value, test: Value) -> Value:
    """True if any item passes. Otherwise null if the test gave null for any, or the array is null."""

    def run(rows: Rows) -> pa.Array:
        lists = array.run(rows)
        bounds = pc.subtract(lists.offsets, lists.offsets[0])
        items = lists.values[lists.offsets[0].as_py() : lists.offsets[-1].as_py()]

        @cache
        def per_item(name: tuple[str, str]) -> pa.Array:
            return items if name == ("variable", term.value) else rows.array(name).take(pc.list_parent_indices(lists))

        def anywhere(flags: pa.Array) -> Any:
            before = pc.cumulative_sum(pa.concat_arrays([pa.array([0]), flags.cast(pa.int64())])).take(bounds)
            return pc.greater(before[1:], before[:-1])

        results = test.array(Rows(len(items), per_item))
        unknown = pc.or_(lists.is_null(), anywhere(results.is_null()))
        return pc.or_kleene(anywhere(results.fill_null(False)), pc.if_else(unknown, None, False))

    return Value(term, pa.bool_(), run)
