"""Schemas from a Confluent-compatible registry. A schema never changes, so each worker keeps those that it has met."""

from functools import lru_cache
from itertools import cycle
from typing import Any
from urllib.parse import quote

from ..errors import AuthenticationError, ClusterError
from ..retry import Deadline, Transient, retry
from ..security import http
from .base import Format
from .malformed import BadSchema
from .settings import FormatSettings, RegistrySettings, Schemas, SchemaText

_BACKOFF = (0.1, 2.0)  # Every task may be asking at once.
_REQUEST_SECONDS = 10.0  # One that hangs must leave time for another try.
_MAX_REFERENCES = 1000  # Each costs a request.
# The registry's own codes. Any other 404 is of a wrong URL or a proxy, and must not make records look bad.
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403


class Registry:
    """Raises BadSchema for what the registry does not have, and ClusterError when it cannot be asked."""

    def __init__(self, settings: RegistrySettings, schema_type: str, patience: float) -> None:
        """`schema_type` is the one that every schema must have. `patience` is the seconds that one may take."""
        self._settings = settings
        self._schema_type = schema_type
        self._patience = patience

    def by_id(self, schema_id: int) -> Schemas:
        if schema_id <= 0:
            raise BadSchema("the registry does not have it")
        return self._with_references(f"/schemas/ids/{schema_id}")

    def by_subject(self, subject: str, version: int | None) -> Schemas:
        return self._with_references(_path(subject, version or "latest"))

    def _with_references(self, path: str) -> Schemas:
        texts: list[SchemaText] = []
        seen = set()

        def add(name: str, path: str) -> None:
            if (name, path) in seen:
                return
            seen.add((name, path))
            if len(seen) > _MAX_REFERENCES:
                raise BadSchema(f"it refers to more than {_MAX_REFERENCES} others")
            get = _get if path.endswith("/latest") else _cached_get
            query = ["format=serialized"] * (self._schema_type == "PROTOBUF") + ["deleted=true"] * bool(name)
            try:
                reply = get(self._settings, f"{path}?{'&'.join(query)}".rstrip("?"), self._patience)
            except BadSchema as reason:
                if name:  # The registry contradicts itself, which says nothing about the record.
                    raise ClusterError(f"A schema refers to '{name}', but {reason}. Restore that version.") from None
                raise
            if (kind := reply.get("schemaType") or "AVRO") != self._schema_type:
                raise BadSchema(f"it is a {kind} schema, and not {self._schema_type}")
            for reference in reply.get("references") or ():
                add(reference["name"], _path(reference["subject"], reference["version"]))
            texts.append(SchemaText(name, reply["schema"]))

        add("", path)
        return tuple(texts)


def registry_for(form: Format, settings: FormatSettings, patience: float) -> Registry | None:
    if settings.registry and form.registry_type:
        return Registry(settings.registry, form.registry_type, patience)
    return None


def _path(subject: str, version: object) -> str:
    return f"/subjects/{quote(subject, safe='')}/versions/{version}"


def _get(settings: RegistrySettings, path: str, patience: float) -> dict[str, Any]:
    deadline, urls = Deadline(patience), cycle(settings.urls)
    lacking = set()
    headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json", **dict(settings.headers)}
    if settings.user_info:
        headers["Authorization"] = http.basic(settings.user_info)

    def attempt() -> dict[str, Any]:
        url = next(urls)
        peer = f"the schema registry at {url}"
        share = deadline.within(min(_REQUEST_SECONDS, patience / len(settings.urls)))
        status, reply = http.call(url + path, peer, settings.tls, headers, share)
        if status == 200 and isinstance(reply.get("schema"), str):
            return reply
        if status == 404 and reply.get("error_code") in (_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA):
            lacking.add(url)
            if len(lacking) < len(settings.urls):  # A replica may lag.
                raise Transient(f"{peer} has no {path}, and the others have not said")
            raise BadSchema(f"{peer} has no {path.partition('?')[0]}")
        if status == 200:
            raise Transient(f"{peer} answered with something other than a schema")
        if status in (401, 403):
            raise AuthenticationError(
                f"Access to {path} was refused by {peer} (HTTP status {status}). "
                "Check schemaRegistry.basic.auth.user.info or schemaRegistry.bearer.auth.token."
            )
        raise ClusterError(f"No schema came from {peer} for {path} (HTTP status {status}). Check schemaRegistry.url.")

    advice = "Check schemaRegistry.url and the registry. No record was treated as bad because of this."
    return retry(attempt, deadline, _BACKOFF, "get a schema", advice)


_cached_get = lru_cache(maxsize=4096)(_get)
