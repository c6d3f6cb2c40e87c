"""Holds `columns` and `where` against the source's columns, once, at `load()`."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from typing import NamedTuple

import pyarrow as pa

from ..errors import OptionError
from ..formats import types
from . import nested
from .compiler import Compiler
from .terms import BEFORE_PARSING, Output, Query, Refused, Selection, Term, refusing_where


class Bound(NamedTuple):
    query: Query
    needed: Mapping[str, frozenset[tuple[str, ...]]]  # The paths below each column that is used at all.


def bind(
    selections: Sequence[Selection], where: Term | None, kinds: Mapping[str, pa.DataType], stages: Mapping[str, str]
) -> Bound:
    """`stages` says when each column that parsing makes is ready, in that order."""
    compiler = Compiler(kinds, lambda: UTC)
    try:
        outputs = _distinct([each for selection in selections for each in _outputs(selection, kinds, compiler)])
    except Refused as reason:
        raise OptionError(f"Cannot use the option columns at {reason}.") from None
    order = [BEFORE_PARSING, *stages.values()]
    staged: dict[str, list[Term]] = {}
    with refusing_where():
        for part in where.conjuncts if where else ():
            part = _rooted(part, {each.name: each.term for each in outputs}, kinds)
            compiler.condition(part)
            ready = (stages.get(name, BEFORE_PARSING) for name in part.columns)
            staged.setdefault(max(ready, key=order.index, default=BEFORE_PARSING), []).append(part)
    conditions = {stage: Term("and", tuple(parts)) for stage, parts in staged.items()}
    used = {path[0] for path in compiler.needed}
    needed = {name: frozenset(path[1:] for path in compiler.needed if path[0] == name) for name in used}
    return Bound(Query(outputs, conditions), needed)


def _outputs(selection: Selection, kinds: Mapping[str, pa.DataType], compiler: Compiler) -> Iterator[Output]:
    term = selection.term
    nested.spelled(term, selection.path[0], kinds, "column")
    value = compiler.value(term)
    if not selection.star:
        name = value.path[-1] if value.path else selection.path[-1]
        yield Output(selection.alias or name, term, types.to_ddl(value.kind))
        return
    if not nested.is_struct(value.kind):
        raise Refused(f"{term}.*", f"{term} is {types.name_of(value.kind)}, and not a struct")
    for field in value.kind:
        yield Output(field.name, Selection((*selection.path, field.name)).term, types.to_ddl(field.type))


def _distinct(outputs: Sequence[Output]) -> tuple[Output, ...]:
    """Spark could not tell two apart whose names differ only in letter case."""
    named: dict[str, Output] = {}
    for output in outputs:
        if (first := named.setdefault(output.name.lower(), output)) is not output:
            raise Refused(output.term, f"{first.term} gives a column called {first.name} too. Rename one with AS")
    return tuple(outputs)


def _rooted(term: Term, outputs: Mapping[str, Term], columns: Mapping[str, object]) -> Term:
    """A name means what it would to `.where()` after `load()`, and otherwise a column that was left out."""
    if term.op != "column":
        return term._replace(args=tuple(_rooted(each, outputs, columns) for each in term.args))
    shown = {name.lower() for name in outputs}
    known = {name: Selection((name,)).term for name in columns if name.lower() not in shown} | dict(outputs)
    return known[nested.spelled(term, term.value, known, "column")]._replace(text=term.text)
