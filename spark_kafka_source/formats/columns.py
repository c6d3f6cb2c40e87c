"""Between Arrow and the kernels: values in, and columns back out."""

import pyarrow as pa

from .framing.kernel import Framing
from .kernel import Column, Layout, Reader
from .types import children


def read(reader: Reader, framing: Framing, kind: pa.DataType, values: pa.Array) -> tuple[pa.Array, dict[int, str]]:
    """With its first three arguments given, the Decoder of a format that has a kernel."""
    _, offsets, data = values.buffers()
    bounds = memoryview(offsets).cast("B").cast("i")[values.offset : values.offset + len(values) + 1].tolist()
    present = values.is_valid().cast(pa.uint8()).buffers()[1].to_pybytes()[: len(values)]
    reader.root.clear()
    problems = reader.read(data.slice(0, bounds[-1]).to_pybytes(), bounds, present, framing)
    return to_arrow(reader.root, kind), problems


def for_type(kind: pa.DataType, *, floats_as_text: bool = False) -> Column:
    parts = [for_type(child, floats_as_text=floats_as_text) for child in children(kind)]
    if pa.types.is_struct(kind) or pa.types.is_null(kind):
        return Column(Layout.STRUCT, parts)
    if parts:
        return Column(Layout.LIST, parts)
    if kind in (pa.string(), pa.binary()) or (floats_as_text and pa.types.is_floating(kind)):
        return Column(Layout.BYTES, [])
    if pa.types.is_decimal(kind):
        return Column(Layout.WIDE, [], 1 - 10**kind.precision, 10**kind.precision - 1)
    if pa.types.is_boolean(kind):
        return Column(Layout.NUMBER, [], 0, 1)
    return Column(Layout.NUMBER, [], -(1 << kind.bit_width - 1), (1 << kind.bit_width - 1) - 1)


def to_arrow(column: Column, kind: pa.DataType) -> pa.Array:
    count = column.count
    if pa.types.is_null(kind):
        return pa.nulls(count)
    valid = _array(pa.uint8(), count, None, column.valid_buffer).cast(pa.bool_()).buffers()[1]
    parts = [to_arrow(child, inner) for child, inner in zip(column.children, children(kind), strict=True)]
    if pa.types.is_struct(kind):
        return pa.Array.from_buffers(kind, count, [valid], children=parts)
    if pa.types.is_decimal(kind):
        return _array(kind, count, valid, column.number_buffer)
    if parts or column.holds_bytes:
        offsets = _array(pa.int64(), count + 1, None, column.number_buffer).cast(pa.int32()).buffers()[1]
        if parts:
            return pa.Array.from_buffers(kind, count, [valid, offsets], children=parts)
        stored = pa.binary() if kind == pa.binary() else pa.string()
        return _array(stored, count, valid, offsets, column.data_buffer).cast(kind)
    numbers = _array(pa.int64(), count, valid, column.number_buffer)
    if pa.types.is_boolean(kind):
        return numbers.cast(kind)
    return numbers.cast(pa.type_for_alias(f"int{kind.bit_width}")).view(kind)


def _array(kind: pa.DataType, count: int, *buffers: object) -> pa.Array:
    return pa.Array.from_buffers(kind, count, [None if each is None else pa.py_buffer(each) for each in buffers])
