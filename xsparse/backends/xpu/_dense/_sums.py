"""Long sums of single precision, by our own kernel. dpnp's drift by a part in a thousand."""

from __future__ import annotations

import math
from collections.abc import Callable

import dpnp
import numpy as np

from array_api.extend import DType

from .._runtime.buffers import view
from .._runtime.launch import Launcher
from .._runtime.words import contiguous
from ..ops.reductions import sum_blocks

Dense = Callable[[str], Callable[..., dpnp.ndarray]]
"""Gives a dense function as dpnp does it."""

_RUNNING = 128  # The terms that a running sum may have.


def total(
    run: Launcher,
    dense: Dense,
    x: dpnp.ndarray,
    *,
    axis: tuple[int, ...],
    keepdims: bool,
    dtype: DType,
) -> dpnp.ndarray:
    """Do the standard's `sum`."""
    count = math.prod(x.shape[each] for each in axis)
    if dtype.char not in "fF" or count <= _RUNNING or not x.size:
        return dense("sum")(x, axis=axis, keepdims=keepdims, dtype=dtype)
    shape = [1 if each in axis else extent for each, extent in enumerate(x.shape)]
    # An axis that only repeats is read once.
    steps = x.get_array().strides
    distinct = x if all(steps) else x[tuple(slice(None if step else 1) for step in steps)]
    sums = _sum(run, distinct if x.dtype == dtype else dense("astype")(distinct, dtype), axis)
    if distinct.size < x.size:
        copies = count / math.prod(distinct.shape[each] for each in axis)
        sums = dense("multiply")(dpnp.broadcast_to(sums, shape), copies)
    return sums if keepdims else sums.squeeze(axis)


def vecdot(
    run: Launcher, dense: Dense, x1: dpnp.ndarray, x2: dpnp.ndarray, *, axis: int
) -> dpnp.ndarray:
    """Do the standard's `vecdot`. One that broadcasts both operands is a matrix product."""
    is_long = x1.dtype.char in "fF" and x1.shape[-1] > _RUNNING
    if not is_long or np.broadcast_shapes(x1.shape, x2.shape) not in (x1.shape, x2.shape):
        return dense("vecdot")(x1, x2, axis=axis)
    terms = dense("multiply")(dense("conj")(x1) if x1.dtype.kind == "c" else x1, x2)
    return total(run, dense, terms, axis=(terms.ndim - 1,), keepdims=False, dtype=terms.dtype)


def _sum(run: Launcher, x: dpnp.ndarray, axis: tuple[int, ...]) -> dpnp.ndarray:
    """Sum with the axes kept, reading in memory order so that a transpose is not copied."""
    steps = x.get_array().strides
    order = sorted(range(x.ndim), key=lambda each: -abs(steps[each]))
    kept = [each for each in order if each not in axis]
    longest = order.index(max(axis, key=x.shape.__getitem__))
    before = [each for each in kept if order.index(each) < longest]
    order = [*before, *(each for each in order if each in axis), *kept[len(before) :]]
    blocks = contiguous(run, x if order == sorted(order) else x.transpose(order))
    outer, length = (math.prod(x.shape[each] for each in part) for part in (before, axis))
    width = x.nbytes // 4 // (outer * length)  # A complex number is two floats.
    sums = sum_blocks(run, view(blocks, (outer * length, width), np.float32), outer)
    result = view(sums, tuple(1 if each in axis else x.shape[each] for each in order), x.dtype)
    return result if order == sorted(order) else dpnp.transpose(result, np.argsort(order).tolist())


SUMS: dict[str, Callable[..., dpnp.ndarray]] = {"sum": total, "vecdot": vecdot}
