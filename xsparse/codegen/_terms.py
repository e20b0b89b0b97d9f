"""Expressions of one element, in which every view has become the strides of a load."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from array_api.extend import DType

from . import strided
from .functions import cost
from .graph import Node
from .strided import View


class Fields(NamedTuple):
    """What a term is, as `kernel.Instruction` has it."""

    name: str
    dtype: DType
    operands: tuple[Term, ...] = ()
    sources: tuple[Node, ...] = ()  # The arrays that it reads, or the scalar that it is.
    view: View | None = None
    may_stray: bool = False  # The view reaches outside its source, where the value means nothing.
    monoid: str = ""
    number: int = 0  # Which part of a state it is, or the extent that it tests.


class Term:
    """A value for each element of some shape. Equal terms of one `Terms` are one object."""

    __slots__ = ("fields", "subterms")

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.subterms: dict[Term, None] = {}  # Each after its operands, and itself last.
        for operand in fields.operands:
            self.subterms |= operand.subterms
        self.subterms[self] = None

    def reads(self) -> Iterator[Fields]:
        """Yield the subterms that read memory."""
        return (t.fields for t in self.subterms if t.fields.sources and t.fields.name != "scalar")

    def cost(self) -> int:
        """Estimate its work, in additions."""
        return sum([cost(each.fields.name, each.fields.dtype) for each in self.subterms])

    def elements_read(self) -> int:
        """Count the distinct elements that it takes from memory, over its whole shape."""
        return sum(
            source.size if read.view is None or read.operands else strided.distinct(read.view)
            for read in self.reads()
            for source in read.sources
        )


Rewrite: TypeAlias = Callable[[Fields], Fields | Term | None]


class Terms(dict[Fields, Term]):
    """Makes each term once."""

    def __missing__(self, fields: Fields) -> Term:
        return self.setdefault(fields, Term(fields))

    def rewritten(self, term: Term, rewrite: Rewrite) -> Term | None:
        """Replace the subterms that have a view. Give None if `rewrite` does for any."""
        new: dict[Term, Term] = {}
        for old in term.subterms:
            fields: Fields | Term | None = old.fields
            if old.fields.operands:
                fields = old.fields._replace(operands=tuple([new[x] for x in old.fields.operands]))
            if isinstance(fields, Fields) and fields.view is not None:
                fields = rewrite(fields)
            if fields is None:
                return None
            new[old] = fields if isinstance(fields, Term) else self[fields]
        return new[term]

    def viewed(self, term: Term, change: Callable[[View], View], may_stray: bool = False) -> Term:
        """Change every view in a term."""

        def rewrite(old: Fields) -> Fields:
            assert old.view is not None
            return old._replace(view=change(old.view), may_stray=old.may_stray or may_stray)

        result = self.rewritten(term, rewrite)
        assert result is not None
        return result
