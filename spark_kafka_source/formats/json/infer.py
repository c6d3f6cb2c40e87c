"""A schema for a sample of JSON documents, with the types that Spark's own inference would choose."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from .. import types


def infer(documents: Iterable[bytes]) -> pa.DataType | None:
    """None if no document is an object with a field. The others are left for `mode` to deal with."""
    objects = []
    for document in documents:
        with suppress(ValueError, RecursionError):
            objects.append(json.loads(document))
    objects = [each for each in objects if isinstance(each, dict) and each]
    return _common(objects, 0, types.Budget()) if objects else None


def _common(values: list[Any], depth: int, budget: types.Budget) -> pa.DataType:
    """Values that share no other type are strings, which hold any JSON as its text."""
    budget.spend(depth)
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if kinds == {dict} and any(values) and depth < types.MAX_SCHEMA_DEPTH:
        members: dict[str, list[Any]] = {}
        for value in values:
            for name, member in value.items():
                members.setdefault(name.encode(errors="replace").decode(), []).append(member)
        return types.struct_of((name, _common(members[name], depth + 1, budget)) for name in sorted(members))
    if kinds == {list} and depth < types.MAX_SCHEMA_DEPTH:
        return types.array_of(_common([item for value in values for item in value], depth + 1, budget))
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int} and (largest := max(max(values), -1 - min(values))) < 10**38 - 1:
        return pa.int64() if largest < 2**63 else pa.decimal128(38, 0)
    return pa.float64() if kinds and kinds <= {int, float} else pa.string()
