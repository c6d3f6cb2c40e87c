"""What every format offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import tzinfo
from typing import ClassVar, NamedTuple

import pyarrow as pa

from .malformed import BadSchema
from .settings import Schemas, TypedColumn

# From binary values to their column, with the reason for each row that does not parse. Such a row is null.
Decoder = Callable[[pa.Array], tuple[pa.Array, dict[int, str]]]


class Context(NamedTuple):
    """What a task gives a decoder."""

    zone: tzinfo  # For times that name none.
    writer_schemas: Callable[[int], Schemas] | None  # By id. None without a registry.


class Format(ABC):
    """Its methods raise BadSchema for a schema that they cannot use."""

    has_schema: ClassVar[bool] = True
    # A registry's name for its schemas, if values cannot be read without their writer's.
    registry_type: ClassVar[str | None] = None

    def infer(self, column: TypedColumn, sample: Sequence[bytes]) -> Schemas:
        """A reader schema, where neither an option nor a registry gives one."""
        raise BadSchema("it cannot be inferred")

    def for_tasks(self, schemas: Schemas) -> Schemas:
        """The same schemas, in the form that is quickest to load in each task."""
        return schemas

    @abstractmethod
    def arrow_type(self, column: TypedColumn) -> pa.DataType: ...

    @abstractmethod
    def decoder(self, column: TypedColumn, context: Context) -> Decoder: ...
