from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from ...errors import OptionError
from .. import columns, types
from ..base import Context, Decoder, Format
from ..framing.kernel import Framing, Prefix
from ..settings import Schemas, SchemaText, TypedColumn
from . import ddl, infer, plan


class Json(Format):
    def infer(self, column: TypedColumn, sample: Sequence[bytes]) -> Schemas:
        if (kind := infer.infer(map(Framing(Prefix.OPTIONAL).payload, sample))) is None:
            raise OptionError(
                f"Set {column.name}Schema to DDL such as 'id BIGINT, name STRING'. It cannot be inferred, because no "
                f"{column.name} in a sample of the topic is a JSON object."
            )
        return (SchemaText("", ", ".join(types.to_ddl(pa.struct([field]))[len("struct<") : -1] for field in kind)),)

    def arrow_type(self, column: TypedColumn) -> pa.DataType:
        return ddl.parse(column.schemas[0].text)

    def decoder(self, column: TypedColumn, context: Context) -> Decoder:
        kind = self.arrow_type(column)
        # A registry's JSON serializer writes a prefix, and no document starts like one.
        return partial(columns.read, plan.reader(kind, context.zone), Framing(Prefix.OPTIONAL), kind)


FORMAT = Json()
