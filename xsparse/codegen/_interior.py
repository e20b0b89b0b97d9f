"""The interior of a kernel that joins pieces: the box in which each choice of piece is settled.

A slice assignment, a roll or a concatenation makes every element choose among several loads. Most
elements are far from any seam, and on a CPU they get a copy of the body without the choices.
"""

from __future__ import annotations

from typing import NamedTuple

from . import strided
from ._ordering import Axes
from ._schedule import Store
from ._terms import Term, Terms
from .strided import View


class Interior(NamedTuple):
    """A range for each run of the kept axes, and what the stores come to within those."""

    ranges: list[range]
    stores: list[Store]


def interior_of(stores: list[Store], terms: dict[Term, None], axes: Axes) -> Interior | None:
    """Return a group's interior, if it has seams."""
    ranges = [range(extent) for extent, _ in axes.runs]
    settled: dict[Term, bool] = {}
    for term in terms:
        if term.fields.name != "inside" or (view := term.fields.view) is None:
            continue
        steps = [view.strides[axis] for _, axis in axes.runs]
        if sorted(map(abs, steps)) != [*[0] * (len(steps) - 1), 1]:
            continue
        run, extent = [*map(abs, steps)].index(1), term.fields.number
        first = -view.offset if steps[run] == 1 else view.offset - extent + 1
        own = ranges[run]
        cuts = [min(max(each, own.start), own.stop) for each in (first, first + extent)]
        sides = range(*cuts), range(own.start, cuts[0]), range(cuts[1], own.stop)
        ranges[run] = max(sides, key=len)
        settled[term] = ranges[run] is sides[0]
    if not settled:
        return None

    new, same = Terms(), dict[Term, Term]()
    for term in terms:
        fields, known = term.fields, [settled.get(each) for each in term.fields.operands]
        if fields.name == "logical_and" and (False in known or all(known)):
            settled[term] = all(known)
        if fields.name == "where" and known[0] is not None:
            same[term] = same[fields.operands[1 if known[0] else 2]]
            continue
        if fields.may_stray and fields.sources and fields.view and not fields.operands:
            steps = [fields.view.strides[axis] for _, axis in axes.runs]
            start = fields.view.offset + sum(
                r.start * s for r, s in zip(ranges, steps, strict=True)
            )
            low, high = strided.reach(View(tuple(map(len, ranges)), tuple(steps), start))
            least, most = strided.reach(fields.sources[0].view)
            fields = fields._replace(may_stray=low < least or high > most)
        same[term] = new[fields._replace(operands=tuple([same[each] for each in fields.operands]))]
    return Interior(ranges, [store._replace(term=same[store.term]) for store in stores])
