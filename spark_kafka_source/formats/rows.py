"""Parses the keys and values of decoded rows, and does with the bad ones what `mode` says."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import tzinfo

import pyarrow as pa
import pyarrow.compute as pc

from .. import times
from ..errors import OptionError, RecordError
from ..logger import log
from .base import Context, Decoded, Decoder
from .registry.choice import registry_for
from .settings import FormatSettings, ParseMode, TypedColumn
from .table import format_named

Batches = Iterable[pa.RecordBatch]
ERROR = pa.struct([("reason", pa.string()), ("key", pa.binary()), ("value", pa.binary())])


def made_by(settings: FormatSettings) -> tuple[dict[str, pa.DataType], dict[str, str]]:
    """The columns that parsing changes or adds, with their types; and the stage after which each is there."""
    kinds = {column.name: format_named(column.format).arrow_type(column) for column in settings.columns}
    kinds |= {"error": ERROR} if settings.mode is ParseMode.PERMISSIVE else {}
    return kinds, {name: name for name in kinds}


class RowParser:
    """One task's."""

    def __init__(self, settings: FormatSettings, session_zone: str | None, patience: float) -> None:
        """`patience` is how many seconds to wait for the registry."""
        self._mode = settings.mode
        self._decoders: dict[TypedColumn, Decoder] = {}
        self._dropped, self._first_dropped = 0, ""
        zone = _zone(settings, session_zone)
        for column in settings.columns:
            form = format_named(column.format)
            registry = registry_for(form, column, settings, patience)
            context = Context(zone, settings.time_unit, settings.wire, registry.by_id if registry else None)
            self._decoders[column] = form.decoder(column, context)

    def parse(self, batches: Batches, sift: Callable[[Batches, str], Batches]) -> Iterator[pa.RecordBatch]:
        """`sift` may take rows out after each stage. The batches must hold the settings' `record_columns`."""
        for column in self._decoders:
            batches = sift(self._parsed(batches, column), column.name)
        if self._mode is ParseMode.PERMISSIVE:
            batches = sift(map(_with_error, batches), "error")
        try:
            yield from batches
        finally:
            if self._dropped:
                log.warning(
                    "Dropped %d records, because mode=DROPMALFORMED. The first: %s.", self._dropped, self._first_dropped
                )
            for column, decoder in self._decoders.items():
                if doubt := decoder.doubt():
                    log.warning("Check %sSchema: %s.", column.name, doubt)

    def _parsed(self, batches: Batches, column: TypedColumn) -> Batches:
        for batch in batches:
            done = 0
            for piece in self._decoders[column].decode(batch):
                rows = self._join(batch.slice(done, len(piece.values)), column, piece)
                done += len(piece.values)
                if len(rows):
                    yield rows

    def _join(self, rows: pa.RecordBatch, column: TypedColumn, piece: Decoded) -> pa.RecordBatch:
        arrays = dict(zip(rows.schema.names, rows.columns, strict=True))
        problems = {
            row: f"the {column.name} does not parse as {column.format}: {reason}"
            for row, reason in piece.problems.items()
        }
        if self._mode is ParseMode.PERMISSIVE:
            arrays[column.raw_name] = arrays[column.name]
            reasons = pa.array(list(problems.values()), pa.string()).take(_places(len(rows), problems))
            arrays["reason"] = pc.coalesce(arrays["reason"], reasons) if "reason" in arrays else reasons
        parsed = pa.RecordBatch.from_pydict(arrays | {column.name: piece.values})
        if not problems or self._mode is ParseMode.PERMISSIVE:
            return parsed
        if self._mode is ParseMode.FAILFAST:
            raise RecordError(
                f"Cannot read {_first(rows, problems)}. To get past it, set mode=PERMISSIVE, which keeps such "
                "records in an error column, or mode=DROPMALFORMED."
            )
        self._dropped += len(problems)
        self._first_dropped = self._first_dropped or _first(rows, problems)
        return parsed.filter(_places(len(rows), problems).is_null())


def _zone(settings: FormatSettings, session_zone: str | None) -> tzinfo:
    """One that we do not know is no reason to fail unless a column needs it."""
    name = settings.zone or session_zone or settings.host_zone
    try:
        return times.zone(name if any("timestamp" in column.ddl for column in settings.columns) else "UTC")
    except ValueError:
        raise OptionError(
            f"The time zone '{name}' is not known. Set the option timeZone, as to Europe/Paris."
        ) from None


def _first(rows: pa.RecordBatch, problems: Mapping[int, str]) -> str:
    row = min(problems)
    topic, partition, offset = (rows[name][row].as_py() for name in ("topic", "partition", "offset"))
    return f"topic '{topic}' partition {partition} at offset {offset}: {problems[row]}"


def _places(count: int, problems: Mapping[int, str]) -> pa.Array:
    """For each row, its place among the bad ones, or null."""
    if not problems:
        return pa.nulls(count, pa.int64())
    places: list[int | None] = [None] * count
    for place, row in enumerate(problems):
        places[row] = place
    return pa.array(places, pa.int64())


def _with_error(rows: pa.RecordBatch) -> pa.RecordBatch:
    names = rows.schema.names
    if "reason" not in names or rows["reason"].null_count == len(rows):
        return rows.append_column("error", pa.nulls(len(rows), ERROR))
    bad = rows["reason"].is_valid()
    stored = [rows[raw if raw in names else name] for name, raw in (("key", "rawKey"), ("value", "rawValue"))]
    fields = [rows["reason"], *(pc.if_else(bad, each, None) for each in stored)]
    return rows.append_column("error", pa.StructArray.from_arrays(fields, fields=list(ERROR), mask=pc.invert(bad)))
