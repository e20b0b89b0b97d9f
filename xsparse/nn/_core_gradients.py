"""The gradients of selection, sparse masking and arithmetic."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, as_array, reshaped

from ..ops.gathering import scatter
from ..ops.reductions import scatter_reduce
from ..ops.segments import count_up
from ..ops.selection import positions
from ..sparse import SparseArray, sparse_mask, to_dense
from ..sparse.internal import assemble
from ._floats import widened
from ._vjp import gradient_for, gradient_of, stored_like


def _traced(upstream: Array, x: Array, select: Callable[[Array], Array]) -> Array:
    """Select the stored values' numbers, to see where each went, and sum what comes back."""
    stored = x._values if isinstance(x, SparseArray) else x
    numbers = reshaped(count_up(stored.size, x) + 1, *stored.shape)
    if isinstance(x, SparseArray):
        numbers = assemble(x._pattern, numbers, numbers.dtype.type(0))
    chosen = select(numbers)
    rows = widened(stored_like(upstream, chosen))
    places = reshaped(chosen._values if isinstance(chosen, SparseArray) else chosen, rows.size)
    sums = scatter_reduce(reshaped(rows, rows.size, 1), places, stored.size + 1, "sum")
    return gradient_for(x, reshaped(sums[1:, :], *stored.shape))


def _along_axis(
    upstream: Array, x: Array, axis: int | None, select: Callable[[Array, int | None], Array]
) -> list[Array]:
    """Do `_traced` for a selection of slices. Dense ones are traced whole."""
    x = as_array(x, upstream.device)
    if isinstance(x, SparseArray) or axis is None:
        return [_traced(upstream, x, lambda numbers: select(numbers, axis))]
    places, slices = select(count_up(x.shape[axis], x), 0), xp.moveaxis(to_dense(upstream), axis, 0)
    rows = widened(reshaped(slices, places.size, math.prod(slices.shape[1:])))
    sums = scatter_reduce(rows, places, x.shape[axis], "sum")
    return [gradient_for(x, xp.moveaxis(reshaped(sums, x.shape[axis], *slices.shape[1:]), 0, axis))]


@gradient_of(xp.index_select, xp.take)
def _index(
    upstream: Array, result: Array, x: Array, axis: int | None, **named: Array
) -> list[Array]:
    (index,) = named.values()
    return _along_axis(upstream, x, axis, lambda y, along: xp.take(y, index, axis=along))


@gradient_of(xp.repeat_interleave, xp.repeat)
def _repeat(
    upstream: Array, result: Array, x: Array, repeats: int | Array, axis: int | None
) -> list[Array]:
    return _along_axis(upstream, x, axis, lambda y, along: xp.repeat(y, repeats, axis=along))


@gradient_of(xp.masked_select)
def _mask(upstream: Array, result: Array, x: Array, mask: Array) -> list[Array]:
    x, mask = as_array(x, result.device), as_array(mask, result.device, xp.bool)
    if x.shape != mask.shape or x.format != "dense" or mask.format != "dense":
        return [_traced(upstream, x, lambda numbers: xp.masked_select(numbers, mask))]
    rows = to_dense(upstream)[:, None]
    placed = scatter(rows, positions(reshaped(mask, x.size)), x.size, x.dtype.type(0))
    return [reshaped(placed, *x.shape)]


@gradient_of(sparse_mask)
def _sparse_mask(upstream: Array, result: SparseArray, x: Array, mask: Array) -> list[Array]:
    return [_summed_to(as_array(x, result.device), sparse_mask(upstream, result))]


@gradient_of(to_dense)
def _to_dense(upstream: Array, result: Array, x: Array) -> list[Array]:
    return [_summed_to(as_array(x, result.device), upstream)]


def _summed_to(x: Array, whole: Array) -> Array:
    """Return the gradient of `x`, given that of `x` broadcast."""
    extents = (1,) * (whole.ndim - x.ndim) + x.shape
    if axes := tuple(axis for axis, extent in enumerate(extents) if extent != whole.shape[axis]):
        whole = xp.sum(whole, axis=axes, keepdims=True)
    if whole.ndim != x.ndim:
        whole = xp.reshape(whole, x.shape)
    return gradient_for(x, xp.asarray(stored_like(whole, x), copy=True))


def _arithmetic(
    formulas: tuple[Callable[..., Array], ...], upstream: Array, result: Array, **named: ArrayLike
) -> list[Array | None]:
    operands = [
        x if isinstance(x, int | float) else as_array(x, result.device) for x in named.values()
    ]
    gradients: list[Array | None] = []
    for x, formula in zip(operands, formulas, strict=True):
        if not isinstance(x, Array) or x.dtype.kind != "f":
            gradients.append(None)
        elif isinstance(x, SparseArray) and x.shape == result.shape:
            parts = (
                stored_like(y, x) if isinstance(y, Array) else y for y in (upstream, *operands)
            )
            gradients.append(gradient_for(x, formula(*parts)))
        else:
            gradients.append(_summed_to(x, formula(upstream, *operands)))
    return gradients


# The gradients of `a` and of `b`, given the result's `g`. Multiplying by one copies.
_FORMULAS: dict[Callable[..., Array], tuple[Callable[..., Array], ...]] = {
    xp.add: (lambda g, a, b: g * 1, lambda g, a, b: g * 1),
    xp.subtract: (lambda g, a, b: g * 1, lambda g, a, b: -g),
    xp.multiply: (lambda g, a, b: g * b, lambda g, a, b: g * a),
    xp.divide: (lambda g, a, b: g / b, lambda g, a, b: -(g / b) * a / b),
}
for _function, _formulas in _FORMULAS.items():
    gradient_of(_function)(functools.partial(_arithmetic, _formulas))
