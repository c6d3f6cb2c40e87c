"""Parses the keys and values of decoded rows, and does with the bad ones what `mode` says."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo

import pyarrow as pa

from .. import times
from ..errors import OptionError, RecordError
from ..logger import log
from .base import Context, Decoded, Decoder
from .registry.choice import registry_for
from .settings import FormatSettings, ParseMode, TypedColumn
from .table import format_named


class RowParser:
    """One task's."""

    def __init__(self, settings: FormatSettings, session_zone: str | None, patience: float) -> None:
        """`patience` is how many seconds to wait for the registry."""
        self._mode = settings.mode
        self._decoders: dict[TypedColumn, Decoder] = {}
        zone = _zone(settings, session_zone)
        for column in settings.columns:
            form = format_named(column.format)
            registry = registry_for(form, column, settings, patience)
            context = Context(zone, settings.time_unit, settings.wire, registry.by_id if registry else None)
            self._decoders[column] = form.decoder(column, context)

    def parse(self, batches: Iterable[pa.RecordBatch], wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The `wanted` columns. The batches must also hold the settings' `record_columns`."""
        dropped, first_dropped = 0, ""
        try:
            for rows, pieces in (each for batch in batches for each in self._pieces(batch)):
                parsed, problems = self._join(rows, pieces, wanted)
                if problems and self._mode is ParseMode.FAILFAST:
                    raise RecordError(
                        f"Cannot read {_first(rows, problems)}. To get past it, set mode=PERMISSIVE, which keeps such "
                        "records in an error column, or mode=DROPMALFORMED."
                    )
                if problems and self._mode is ParseMode.DROPMALFORMED:
                    dropped, first_dropped = dropped + len(problems), first_dropped or _first(rows, problems)
                    parsed = parsed.filter(_places(len(rows), problems).is_null())
                yield parsed
        finally:
            if dropped:
                log.warning("Dropped %d records, because mode=DROPMALFORMED. The first: %s.", dropped, first_dropped)
            for column, decoder in self._decoders.items():
                if doubt := decoder.doubt():
                    log.warning("Check %sSchema: %s.", column.name, doubt)

    def _pieces(self, batch: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, list[Decoded]]]:
        """Records with their decoded columns. Each decoder ends its pieces where it must, so all are cut there."""
        streams = [decoder.decode(batch) for decoder in self._decoders.values()]
        rests: list[Decoded | None] = [None] * len(streams)
        done = 0
        while done < len(batch):
            pieces = [rest or next(stream) for rest, stream in zip(rests, streams, strict=True)]
            count = min(len(piece.values) for piece in pieces)
            yield batch.slice(done, count), [_part(piece, 0, count) for piece in pieces]
            rests = [_part(each, count, len(each.values)) if len(each.values) > count else None for each in pieces]
            done += count

    def _join(
        self, rows: pa.RecordBatch, pieces: Sequence[Decoded], wanted: Sequence[str]
    ) -> tuple[pa.RecordBatch, dict[int, str]]:
        arrays = {name: rows[name] for name in wanted}
        problems: dict[int, str] = {}
        for column, piece in zip(self._decoders, pieces, strict=True):
            arrays[column.name] = piece.values
            for row, reason in piece.problems.items():
                problems.setdefault(row, f"the {column.name} does not parse as {column.format}: {reason}")
        if self._mode is ParseMode.PERMISSIVE:
            arrays["error"] = _errors(rows, problems)
        return pa.RecordBatch.from_pydict(arrays), problems


def _part(piece: Decoded, start: int, end: int) -> Decoded:
    problems = {row - start: reason for row, reason in piece.problems.items() if start <= row < end}
    return Decoded(piece.values[start:end], problems)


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


def _errors(rows: pa.RecordBatch, problems: Mapping[int, str]) -> pa.Array:
    bad = pa.array(list(problems), pa.int64())
    fields = [pa.array(list(problems.values()), pa.string()), rows["key"].take(bad), rows["value"].take(bad)]
    return pa.StructArray.from_arrays(fields, ["reason", "key", "value"]).take(_places(len(rows), problems))
