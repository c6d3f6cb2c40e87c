from functools import partial

import pyarrow as pa

from .. import columns
from ..base import Context, Decoder, Format
from ..framing.kernel import Framing, Prefix
from ..settings import TypedColumn
from . import plan, schema


class Avro(Format):
    registry_type = "AVRO"

    def arrow_type(self, column: TypedColumn) -> pa.DataType:
        return schema.arrow_type(schema.parse(column.schemas))

    def decoder(self, column: TypedColumn, context: Context) -> Decoder:
        framing = Framing(Prefix.REQUIRED if context.writer_schemas else Prefix.NONE)
        reader = plan.reader(column.schemas, context.writer_schemas)
        return partial(columns.read, reader, framing, self.arrow_type(column))


FORMAT = Avro()
