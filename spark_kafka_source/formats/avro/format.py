import pyarrow as pa

from ..base import Context, Decoder, Format
from ..columns import KernelDecoder
from ..framing.kernel import Framing, Prefix
from ..framing.prefixes import Prefixes
from ..settings import TypedColumn
from . import plan, schema


class Avro(Format):
    registry_type = "AVRO"
    needs_writer = True

    def arrow_type(self, column: TypedColumn) -> pa.DataType:
        return schema.arrow_type(schema.parse(column.schemas))

    def decoder(self, column: TypedColumn, context: Context) -> Decoder:
        framing = Framing(Prefix.REQUIRED if context.writer_schemas else Prefix.NONE, Prefixes(context.wire))
        reader = plan.reader(column.schemas, f"{column.name}Schema", context.writer_schemas)
        return KernelDecoder(column.name, self.arrow_type(column), reader, framing)


FORMAT = Avro()
