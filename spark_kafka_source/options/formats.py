"""The part of the settings that gives keys and values their types."""

from collections.abc import Collection
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from ..errors import OptionError
from ..formats.settings import FormatSettings, RegistrySettings, SchemaText, TypedColumn
from ..formats.table import BINARY, format_named
from .raw import RawOptions
from .tls import tls_settings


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
        registry=_registry(raw) if any(format_named(each.format).registry_type for each in typed) else None,
    )


def _typed(raw: RawOptions, column: str, name: str) -> TypedColumn:
    schema, version, form = raw[f"{column}Schema"], raw[f"{column}SchemaVersion"], format_named(name)
    if schema and version:
        raise OptionError(f"Set either {column}Schema or {column}SchemaVersion: each names the reader schema.")
    if schema and not form.has_schema:
        raise OptionError(f"{column}Format={name} takes no {column}Schema. Did you mean {column}Format=json?")
    if form.registry_type and not schema and not raw["schemaRegistry.url"]:
        raise OptionError(
            f"{column}Format={name} needs schemaRegistry.url, or {column}Schema for records that were written "
            "without a registry."
        )
    schemas = (SchemaText("", schema),) if schema else ()
    return TypedColumn(column, name, schemas, raw[f"{column}Subject"], version, raw[f"{column}Message"])


def _registry(raw: RawOptions) -> RegistrySettings | None:
    parts = [urlsplit(url) for url in raw["schemaRegistry.url"] or ()]
    if not parts:
        return None
    in_url = unquote(parts[0].netloc.rpartition("@")[0])
    token = raw["schemaRegistry.bearer.auth.token"]
    headers = {
        "Authorization": token and f"Bearer {token}",
        "target-sr-cluster": raw["schemaRegistry.bearer.auth.logical.cluster"],
        "Confluent-Identity-Pool-Id": raw["schemaRegistry.bearer.auth.identity.pool.id"],
    }
    return RegistrySettings(
        urls=tuple(f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}" for url in parts),
        user_info=None if token else raw["schemaRegistry.basic.auth.user.info"] or in_url,
        headers=tuple((name, value) for name, value in headers.items() if value),
        tls=replace(tls_settings(raw, "schemaRegistry.ssl."), stores=None),
    )
