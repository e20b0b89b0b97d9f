"""One step of a sparse contraction: other operands are read at one sparse operand's entries.

SpMM, SDDMM, TTM and MTTKRP are all of this form. An operand becomes a table and the row that each
entry reads. Rows are gathered a slab at a time, and not at all where `spmm` or `sddmm` fits.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import array_api as xp
from array_api import Array
from array_api.backend import Segments
from array_api.extend import Term, reshaped

from ..ops.gathering import as_rows, scatter, take_rows
from ..ops.keys import row_major
from ..ops.ordering import sort_keys
from ..ops.products import long_sddmm, spmm
from ..ops.reductions import reduce_segments
from ..ops.scans import run_offsets
from ..ops.segments import count_up, lengths
from ..ops.selection import positions
from ._arrays import SparseArray, assemble
from ._convert import to_dense
from ._layout import kind_like, sparse_axes
from ._matrix_product import has_absent_zeros
from ._pattern import CooPattern, CsrPattern, Pattern

_ENTRY = "\u2460"  # The label of the axis of entries, which neither a user nor opt_einsum picks.
_SLAB = 2**19  # Elements.


class _Factor(NamedTuple):
    """Entry ``e`` reads ``table[rows[e]]``, or with no `rows` ``table[e]``, which has `labels`."""

    table: Array
    rows: Array | None
    labels: str

    def at(self, entries: Array) -> _Factor:
        return self._replace(rows=entries if self.rows is None else take_rows(self.rows, entries))

    def row_numbers(self) -> Array:
        return count_up(self.table.shape[0], self.table) if self.rows is None else self.rows

    def gathered(self, part: slice = slice(None)) -> Array:
        return (
            self.table[part, ...] if self.rows is None else take_rows(self.table, self.rows[part])
        )


class _Product(NamedTuple):
    """At each entry, the product of `factors` and of the `whole` terms, which all entries share.

    Its labels are `block`. The others are summed.
    """

    factors: list[_Factor]
    whole: list[Term]
    block: str
    shape: tuple[int, ...]

    def slabs(self, count: int) -> Iterator[slice]:
        widest = max(math.prod(factor.table.shape[1:]) for factor in self.factors)
        step = max(_SLAB // max(widest, math.prod(self.shape)), 1)
        return (slice(start, min(start + step, count)) for start in range(0, count, step))

    def evaluated(self, part: slice, entry: str = _ENTRY) -> Array:
        """Give a block for each entry in `part`, or if `entry` is empty, their total."""
        terms = [Term(factor.gathered(part), _ENTRY + factor.labels) for factor in self.factors]
        return dense_einsum([*terms, *self.whole], entry + self.block).array


def sum_at_entries(leader: Term, others: Sequence[Term], kept: str) -> Term:
    """Multiply at the entries of `leader`, and sum over the labels that are not `kept`.

    Any other term with absent zeros has its sparse axes among the leader's. The result is sparse
    along those of the leader's sparse axes that are kept, and has new values.
    """
    x, axes = cast("SparseArray", leader.array), sparse_labels(leader)
    extents = {label: n for term in (leader, *others) for label, n in term.extents.items()}
    pattern, factors, whole = _read_at_entries(leader, others)
    shared = "".join(term.labels for term in whole)
    factors = _with_sddmm(factors, kept + shared)
    labels = dict.fromkeys("".join(factor.labels for factor in factors) + shared)
    block = "".join(label for label in labels if label in kept)
    product = _Product(factors, whole, block, tuple(extents[label] for label in block))
    own = "".join(label for label in axes if label in kept)
    grid = tuple(extents[label] for label in own)
    kind = CooPattern if block else kind_like(x, grid)
    if not pattern.nnz:
        pattern = kind.from_keys(count_up(0, x), grid)
        values = xp.empty((0, *product.shape), dtype=x.dtype, device=x.device)
    elif own == axes:
        pattern = pattern if type(pattern) is kind else kind.from_keys(pattern.keys(), grid)
        values = _joined([product.evaluated(part) for part in product.slabs(pattern.nnz)])
    elif isinstance(pattern, CsrPattern) and own == axes[:-1] and _is_spmm(product):
        offsets = pattern.segments().offsets
        rows = positions(lengths(offsets) > 0)
        values = take_rows(_run_sums(product, offsets, slice(None)), rows)
        pattern = kind.from_keys(rows, grid)
    else:
        keys = _keys(pattern, axes, own)
        if not axes.startswith(own):
            keys, order = sort_keys(keys, math.prod(grid))
            product = product._replace(factors=[factor.at(order) for factor in factors])
        keys, values = _sums(product, keys) if own else _total(product, keys)
        pattern = kind.from_keys(keys, grid)
    return Term(assemble(pattern, values, x._fill), own + block)


def sparse_labels(term: Term) -> str:
    """Return the labels of a term's sparse axes."""
    return term.labels[: sparse_axes(term.array)] if isinstance(term.array, SparseArray) else ""


def keys_along(term: Term, labels: str) -> Array:
    """Return each entry's row-major position along some of a term's sparse axes."""
    return _keys(cast("SparseArray", term.array)._pattern, sparse_labels(term), labels)


def dense_einsum(terms: Sequence[Term], kept: str) -> Term:
    """Contract terms that have no absent zeros. The result's labels are in the order of `kept`."""
    inputs = ",".join(term.labels for term in terms)
    output = "".join(label for label in dict.fromkeys(kept) if label in inputs)
    return Term(xp.einsum(f"{inputs}->{output}", *(term.array for term in terms)), output)


def _keys(pattern: Pattern, axes: str, labels: str) -> Array:
    return xp.astype(_places(pattern, axes, labels), xp.int64, copy=False)


def _places(pattern: Pattern, axes: str, labels: str) -> Array:
    grid = tuple(pattern.grid[axes.index(label)] for label in labels)
    weights = dict(zip(labels, row_major(grid), strict=True))
    return pattern.weighted(tuple(weights.get(label, 0) for label in axes))


def _read_at_entries(
    leader: Term, others: Sequence[Term]
) -> tuple[Pattern, list[_Factor], list[Term]]:
    """Return the entries that meet no absent zero, what each reads, and what all of them do."""
    x, axes = cast("SparseArray", leader.array), sparse_labels(leader)
    factors, whole, marks = [_Factor(x._values, None, leader.labels[len(axes) :])], [], []
    for term in others:
        if not set(sparse_labels(term)) <= set(axes):
            term = Term(to_dense(term.array), term.labels)
        if term.array.format == "dense" and set(term.labels).isdisjoint(axes):
            whole.append(term)
            continue
        factors.append(factor := _factor(leader, term))
        if factor.rows is not None and has_absent_zeros(term.array):
            marks.append(factor.rows >= 0)
    if marks and (met := positions(is_met := functools.reduce(operator.and_, marks))).size < x.nnz:
        return x._pattern.keep(is_met), [factor.at(met) for factor in factors], whole
    return x._pattern, factors, whole


def _factor(leader: Term, term: Term) -> _Factor:
    """Make a table of a term. An entry that meets an absent zero reads a negative row."""
    pattern, axes = cast("SparseArray", leader.array)._pattern, sparse_labels(leader)
    x, own = term.array, sparse_labels(term)
    picked = "".join(label for label in term.labels[len(own) :] if label in axes)
    labels = "".join(label for label in term.labels if label not in axes)
    if not isinstance(x, SparseArray):
        return _Factor(term.arranged(picked, *labels), _places(pattern, axes, picked), labels)
    values, rows = x._values, None
    if x._pattern is not pattern or own != axes:
        rows = _find(x, _keys(pattern, axes, own))
        if not has_absent_zeros(x):
            fill = xp.full((1, *values.shape[1:]), x._fill, dtype=x.dtype, device=x.device)
            values, rows = xp.concat([values, fill]), xp.where(rows < 0, x.nnz, rows)
        if picked:
            rows = rows * math.prod(map(term.extents.__getitem__, picked))
            rows += _keys(pattern, axes, picked)
    blocks = Term(values, _ENTRY + term.labels[len(own) :])
    return _Factor(blocks.arranged(_ENTRY + picked, *labels), rows, labels)


def _find(x: SparseArray, keys: Array) -> Array:
    """Return the entry at each key, or -1. For many keys a table is quicker than searching."""
    if (size := math.prod(x._pattern.grid)) > keys.size:
        return x._pattern.find(keys)
    entries = count_up(x.nnz, x)[:, None]
    return take_rows(scatter(entries, x._pattern.keys(), size, entries.dtype.type(-1))[:, 0], keys)


def _with_sddmm(factors: list[_Factor], kept: str) -> list[_Factor]:
    """Replace two factors by their dot products, if they alone have the labels that they sum."""
    for first, second in itertools.combinations(factors, 2):
        rest = [factor for factor in factors if factor is not first and factor is not second]
        needed = kept + "".join(factor.labels for factor in rest)
        if first.labels and first.labels == second.labels and set(first.labels).isdisjoint(needed):
            rows = (xp.astype(f.row_numbers(), xp.int64, copy=False) for f in (first, second))
            dots = long_sddmm(as_rows(first.table), as_rows(second.table), *rows)
            return _with_sddmm([*rest, _Factor(dots, None, "")], kept)
    return factors


def _split_weights(product: _Product) -> tuple[list[_Factor], _Product]:
    """Part the factors that are one number per entry from the others. One at least is left."""
    weights = [factor for factor in product.factors if not factor.labels]
    others = [factor for factor in product.factors if factor.labels] or [weights.pop()]
    return weights, product._replace(factors=others)


def _is_spmm(product: _Product) -> bool:
    """Tell whether the product is of weights and the rows of one table, which need no gathering."""
    weights, (others, whole, block, _) = _split_weights(product)
    return bool(weights) and not whole and [factor.labels for factor in others] == [block]


def _run_sums(product: _Product, offsets: Array, part: slice) -> Array:
    """Sum the product over runs of the entries in `part`, which has them all if it `_is_spmm`."""
    scalars, rest = _split_weights(product)
    if not scalars:
        return reduce_segments(rest.evaluated(part), offsets, "sum")
    terms = (
        rest.factors[0] if _is_spmm(product) else _Factor(rest.evaluated(part), None, rest.block)
    )
    weights = functools.reduce(operator.mul, (factor.gathered(part) for factor in scalars))
    sums = spmm(Segments(offsets, terms.row_numbers()), weights, as_rows(terms.table))
    return reshaped(sums, offsets.size - 1, *product.shape)


def _sums(product: _Product, keys: Array) -> tuple[Array, Array]:
    """Return the distinct ones among sorted `keys`, and the sum of the product over each."""
    found, sums = [], []
    for part in [slice(None)] if _is_spmm(product) else product.slabs(keys.size):
        offsets = run_offsets(keys[part])
        found.append(take_rows(keys[part], offsets[:-1]))
        sums.append(_run_sums(product, offsets, part))
    if len(sums) == 1:
        return found[0], sums[0]
    offsets = run_offsets(keys := xp.concat(found))  # A key may be in several slabs.
    return take_rows(keys, offsets[:-1]), reduce_segments(xp.concat(sums), offsets, "sum")


def _total(product: _Product, keys: Array) -> tuple[Array, Array]:
    """Do `_sums` for one key. Outer products are summed as matrix products, and never formed."""
    widest = max(math.prod(factor.table.shape[1:]) for factor in product.factors)
    if math.prod(product.shape) <= widest:
        return _sums(product, keys)
    parts = product._replace(shape=()).slabs(keys.size)
    total = functools.reduce(operator.add, (product.evaluated(part, "") for part in parts))
    return count_up(1, keys), reshaped(total, 1, *product.shape)


def _joined(parts: list[Array]) -> Array:
    return reshaped(parts[0], *parts[0].shape) if len(parts) == 1 else xp.concat(parts)
