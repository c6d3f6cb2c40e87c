"""The part of the settings that gives keys and values their types."""

from collections.abc import Collection

from ..errors import OptionError
from ..formats.settings import FormatSettings, SchemaText, TypedColumn
from ..formats.table import BINARY, format_named
from .raw import RawOptions
from .registry import registry_settings


def format_settings(raw: RawOptions, columns: Collection[str]) -> FormatSettings | None:
    """None if each of `columns` stays binary."""
    names = {column: raw[f"{column}Format"] for column in ("key", "value")}
    typed = [_typed(raw, column, name) for column, name in names.items() if name != BINARY and column in columns]
    if not typed:
        return None
    import tzlocal

    return FormatSettings(
        columns=tuple(typed),
        mode=raw["mode"],
        zone=raw["timeZone"],
        host_zone=tzlocal.get_localzone_name() or "UTC",
        time_unit=raw["timestampUnit"],
        wire=raw["schemaRegistry.wireFormat"],
        registry=registry_settings(raw) if any(map(_uses_registry, typed)) else None,
    )


def _typed(raw: RawOptions, column: str, name: str) -> TypedColumn:
    schema, version, form = raw[f"{column}Schema"], raw[f"{column}SchemaVersion"], format_named(name)
    if schema and version:
        raise OptionError(f"Set either {column}Schema or {column}SchemaVersion: each names the reader schema.")
    if schema and not form.has_schema:
        raise OptionError(f"{column}Format={name} takes no {column}Schema. Did you mean {column}Format=json?")
    if form.needs_writer and not schema and not raw["schemaRegistry.url"]:
        raise OptionError(
            f"{column}Format={name} needs schemaRegistry.url, or {column}Schema for records that were written "
            "without a registry."
        )
    schemas = (SchemaText("", schema),) if schema else ()
    subject = raw[f"{column}Subject"]
    # A registry that only a configFile names is not asked for a schema that can be inferred.
    registered = not schema and bool(form.needs_writer or subject or version or raw.is_direct("schemaRegistry.url"))
    return TypedColumn(column, name, schemas, subject, version, raw[f"{column}Message"], registered)


def _uses_registry(column: TypedColumn) -> bool:
    form = format_named(column.format)
    return form.needs_writer or bool(form.registry_type and column.registered)
