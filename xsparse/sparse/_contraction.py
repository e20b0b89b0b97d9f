"""Einstein summation with a sparse operand, in an order that is chosen from the entries.

A term that has an absent zero contributes nothing. So that this holds through several steps, a
partial result stores every position that has a term, even if its sum is zero, and no other.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import cast

import array_api as xp
from array_api import Array
from array_api.extend import DType, Term, as_matmul

from ..ops.ordering import search_sorted, sort_keys
from ..ops.reductions import accumulator
from ._arrays import SparseArray
from ._convert import prune, to_dense
from ._entry_products import dense_einsum, keys_along, sparse_labels, sum_at_entries
from ._growth import storage
from ._layout import affordable, widened
from ._matrix_product import has_absent_zeros, matrix_product
from ._spgemm import times_sparse

_Step = tuple[int, ...]  # The places of the terms that it combines. Its leader comes first.


def contract(terms: Sequence[Term], output: str, *, is_dense: bool, blocks: int) -> Array:
    """Multiply the terms, and sum over each label that is not in `output`.

    They have one dtype, and at least one has absent zeros. No term repeats a label. Unless the
    result `is_dense` it is sparse, with at most `blocks` dense axes.
    """
    like = next(term.array for term in terms if has_absent_zeros(term.array))
    extents = broadcast_extents(terms)
    if 0 in extents.values():
        shape, format = [extents[label] for label in output], "dense" if is_dense else "coo"
        return xp.zeros(shape, dtype=like.dtype, device=like.device, format=format)
    wide = accumulator(like.dtype)
    terms = [Term(xp.astype(x, wide, copy=False), labels) for x, labels in terms]
    terms = [term.unstretched(extents) for term in terms]
    terms = [_summed(term, _needed(terms, (at,), output)) for at, term in enumerate(terms)]
    while len(terms) > 1:
        step = _next_step(terms, output, extents)
        is_last = len(step) == len(terms)
        result = _take(step, terms, _needed(terms, step, output), is_dense and is_last)
        terms = [term for at, term in enumerate(terms) if at not in step]
        terms.insert(min(step), result)
    return _finished(terms[0], output, like.dtype, is_dense, blocks)


def broadcast_extents(terms: Sequence[Term]) -> dict[str, int]:
    """Return the extent of each label."""
    pairs = (pair for term in terms for pair in term.extents.items())
    return dict(sorted(pairs, key=lambda pair: pair[1] != 1))


def fits_dense(terms: Sequence[Term], output: str) -> bool:
    """Tell whether a dense result would cost in proportion to what the operands store."""
    extents = broadcast_extents(terms)
    sparse = [term for term in terms if has_absent_zeros(term.array)]
    axes = set(output) & set("".join(map(sparse_labels, sparse)))
    positions = math.prod(extents[label] for label in axes)
    if any(affordable(positions, cast("SparseArray", term.array)) for term in sparse):
        return True
    size = math.prod(extents[label] for label in output)
    return size <= 8 * storage(*(term.array for term in terms))


def _needed(terms: Sequence[Term], step: _Step, output: str) -> str:
    return output + "".join(term.labels for at, term in enumerate(terms) if at not in step)


def _summed(term: Term, kept: str) -> Term:
    if set(term.labels) <= set(kept):
        return term
    return sum_at_entries(term, [], kept) if has_absent_zeros(term.array) else term.summed(kept)


def _finished(term: Term, output: str, dtype: DType, is_dense: bool, blocks: int) -> Array:
    x = xp.astype(term.array, dtype, copy=False)
    if is_dense or not output or not isinstance(x, SparseArray):
        return Term(to_dense(x), term.labels).arranged(*output)
    x = widened(cast("SparseArray", Term(x, term.labels).arranged(*output)), x.ndim - blocks)
    return prune(x._pattern, x._values, x._fill)


def _take(step: _Step, terms: Sequence[Term], kept: str, is_dense: bool) -> Term:
    """Combine the terms of one step. With `is_dense`, empty positions need not stay absent."""
    leader, *others = (terms[at] for at in step)
    if not has_absent_zeros(leader.array):
        return dense_einsum([leader, *others], kept)
    if not _can_read(leader, others[0]):
        return as_matmul(leader, others[0], kept, times_sparse)
    if is_dense and len(others) == 1 and _is_spmm(leader, others[0]):
        # A matrix keeps its side, which spares it a transpose. A vector is best as a row.
        left, right = sorted(step) if len(leader.labels) > 1 else step
        return as_matmul(terms[left], terms[right], kept, matrix_product)
    return sum_at_entries(leader, others, kept)


def _is_spmm(sparse: Term, other: Term) -> bool:
    """Tell whether two terms are a sparse matrix and a dense one, once their axes are merged."""
    is_looked_up = other.array.format != "dense" and set(other.labels) <= set(sparse.labels)
    return sparse_labels(sparse) == sparse.labels and not is_looked_up


def _can_read(leader: Term, other: Term) -> bool:
    """Tell whether `other` is best read at the leader's entries. If not, the two need SpGEMM."""
    if not has_absent_zeros(other.array):
        return True
    ours, theirs = sparse_labels(leader), sparse_labels(other)
    # SpGEMM goes straight to the rows that a vector names, and reads no others.
    names_rows = theirs == other.labels and ours == leader.labels and ours[:-1].startswith(theirs)
    return set(theirs) <= set(ours) and not (names_rows and 0 < len(theirs) < len(ours))


def _next_step(terms: Sequence[Term], output: str, extents: dict[str, int]) -> _Step:
    """Choose greedily, by the multiplications that each step takes."""
    steps = list(dict.fromkeys(_useful_steps(terms, output)))
    if len(steps) > 1 and len(terms) > 2:
        return min(steps, key=functools.partial(_cost, terms, output, extents))
    if steps:
        return steps[0]
    sparse = [at for at, term in enumerate(terms) if has_absent_zeros(term.array)]
    if len(sparse) > 1:  # Only outer products are left.
        return tuple(sparse[:2])
    return (*sparse, *(at for at in range(len(terms)) if at not in sparse))


def _useful_steps(terms: Sequence[Term], output: str) -> Iterator[_Step]:
    """List the steps that sum a label away, or that scale or join sparse terms."""
    places = range(len(terms))
    sparse = [at for at in places if has_absent_zeros(terms[at].array)]
    summed = dict.fromkeys(label for term in terms for label in term.labels if label not in output)
    holders = {label: tuple(at for at in places if label in terms[at].labels) for label in summed}
    for leader in sparse:  # SpMV needs no sort, and leaves fewer entries for the other vectors.
        group = holders.get(last := terms[leader].labels[-1:], ())
        others = [at for at in group if at != leader]
        if others and all(
            (terms[at].labels, terms[at].array.format) == (last, "dense") for at in others
        ):
            yield leader, *others
    for leader, group in itertools.product(sparse, [(), *holders.values()]):
        # A term that has no other labels comes along for one more multiplication.
        labels = set("".join(terms[at].labels for at in (leader, *group)))
        within = [at for at in places if at != leader and set(terms[at].labels) <= labels]
        others = [at for at in within if _can_read(terms[leader], terms[at])]
        if others and set(group) <= {leader, *others}:
            yield leader, *others
    yield from (group for group in holders.values() if set(group).isdisjoint(sparse))
    for first, second in itertools.combinations(sparse, 2):
        if set(terms[first].labels) & set(terms[second].labels):
            yield first, second


def _cost(terms: Sequence[Term], output: str, extents: dict[str, int], step: _Step) -> float:
    leader, *others = (terms[at] for at in step)
    labels = set("".join(terms[at].labels for at in step))
    if not has_absent_zeros(x := leader.array):
        return math.prod(extents[label] for label in labels)
    if _can_read(leader, others[0]):
        return x.nnz * math.prod(extents[label] for label in labels - set(sparse_labels(leader)))
    kept = labels & set(_needed(terms, step, output))
    if math.prod(extents[label] for label in kept) >= 2**63:  # No key could number the result.
        return math.inf
    return storage(x, others[0].array) + _meetings(leader, others[0], extents)


def _meetings(left: Term, right: Term, extents: dict[str, int]) -> int:
    """Count the pairs of stored elements that agree on the shared labels."""
    shared = "".join(label for label in left.labels if label in right.labels)
    first, second = (
        keys_along(Term(widened(cast("SparseArray", x), x.ndim), labels), shared)
        for x, labels in (left, right)
    )
    ordered, _ = sort_keys(second, math.prod(extents[label] for label in shared))
    return int(xp.sum(search_sorted(ordered, first + 1) - search_sorted(ordered, first)))
