import pyarrow as pa

from ..base import Context, Decoder, Format
from ..settings import TypedColumn


class Text(Format):
    has_schema = False

    def arrow_type(self, column: TypedColumn) -> pa.DataType:
        return pa.string()

    def decoder(self, column: TypedColumn, context: Context) -> Decoder:
        return _decode


def _decode(values: pa.Array) -> tuple[pa.Array, dict[int, str]]:
    try:
        return values.cast(pa.string()), {}
    except pa.ArrowInvalid:
        texts, problems = values.to_pylist(), {}
    for row, value in enumerate(texts):
        try:
            texts[row] = value and value.decode()
        except UnicodeDecodeError as error:
            texts[row], problems[row] = None, f"it is not UTF-8 at byte {error.start}"
    return pa.array(texts, pa.string()), problems


FORMAT = Text()
