"""Settles each column's reader schema, once, at `load()`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..errors import OptionError
from . import types
from .malformed import BadSchema
from .registry import Registry, registry_for
from .settings import FormatSettings, Schemas, TypedColumn
from .table import format_named

Sample = Callable[[str], Sequence[bytes]]  # From a column's name to some of its values.


def resolve(settings: FormatSettings, topics: Sequence[str], sample: Sample, patience: float) -> FormatSettings:
    """`topics` name the registry's subjects, and `patience` is how many seconds to wait for it."""

    def resolved(column: TypedColumn) -> TypedColumn:
        form = format_named(column.format)
        origin = f"{column.name}Schema" if column.schemas else f"the {column.name}s' schema"
        try:
            if form.has_schema and not column.schemas:
                if registry := registry_for(form, settings, patience):
                    column = replace(column, schemas=_registered(column, topics, registry))
                else:
                    column = replace(column, schemas=form.infer(column, sample(column.name)), inferred=True)
            column = replace(column, schemas=form.for_tasks(column.schemas))
            return replace(column, ddl=types.to_ddl(form.arrow_type(column)))
        except BadSchema as reason:
            raise OptionError(f"Cannot use {origin} for {column.name}Format={column.format}: {reason}.") from None

    return replace(settings, columns=tuple(map(resolved, settings.columns)))


def _registered(column: TypedColumn, topics: Sequence[str], registry: Registry) -> Schemas:
    name = column.name
    subjects = [column.subject] if column.subject else [f"{topic}-{name}" for topic in topics]
    found = {registry.by_subject(subject, column.version) for subject in subjects}
    if len(found) != 1:
        raise OptionError(
            f"The topics do not name one reader schema for their {name}s. Set {name}Subject to the registry's "
            f"subject to take it from, or give it in {name}Schema."
        )
    return found.pop()
