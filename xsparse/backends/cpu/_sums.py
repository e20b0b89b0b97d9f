"""Sums and dot products whose error does not grow with their length.

NumPy adds pairwise only along a contiguous axis, and else keeps a running sum, which in float32 is
out by a tenth at ten million terms. So it is given short blocks, whose totals are added in 64 bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from array_api.extend import DType

from ._memory import Buffer, empty
from ._streaming import MIN_PARALLEL_SIZE, in_slices

_MAX_RUNNING_TERMS = 128
_MAX_DOUBLE_TERMS = 1024
_MAX_PAIRWISE_TERMS = 8192  # NumPy's buffer. It adds up the totals of several as a running sum.
_MAX_DOT_TERMS = 1024  # BLAS keeps at least eight running sums.
_MAX_SERIAL_DOT_TERMS = 10_000  # Beyond it OpenBLAS uses its threads.
_SLAB_SIZE = 2**15
_WIDE = {"f": np.float64, "F": np.complex128}

_add: Callable[..., Buffer] = np.add.reduce
_dot: Callable[..., Buffer] = np.vecdot


def total(x: Buffer, axis: tuple[int, ...], dtype: DType, out: None, keepdims: bool) -> Buffer:
    """Do ``numpy.add.reduce``, with its positional arguments."""
    wide = _WIDE.get(dtype.char)
    if dtype.char in "dD" and x.size > _MAX_DOUBLE_TERMS and _has_long_columns(x, axis):
        wide = dtype.type
    if wide is None or x.size <= _MAX_RUNNING_TERMS or not axis:
        return _add(x, axis, dtype, out, keepdims)
    longest = max(axis, key=x.shape.__getitem__)
    steps = [abs(step) for step, extent in zip(x.strides, x.shape, strict=True) if extent > 1]
    is_inner = x.strides[longest] == x.itemsize == min(steps, default=0)
    block = _MAX_PAIRWISE_TERMS if is_inner and steps.count(x.itemsize) == 1 else _MAX_RUNNING_TERMS
    count = math.prod([x.shape[each] for each in axis])
    if count <= _MAX_RUNNING_TERMS or count == x.shape[longest] <= block:
        return _add(x, axis, dtype, out, keepdims)
    blocks, rest = _split(x, longest, min(block, x.shape[longest]))
    whole = total(_add(blocks, longest + 1, dtype), axis, np.dtype(wide), out, keepdims)
    return np.asarray(whole + _add(rest, axis, wide, out, keepdims), dtype)


def _has_long_columns(x: Buffer, axis: tuple[int, ...]) -> bool:
    """Tell whether NumPy would keep a running sum of so many terms that even doubles drift."""
    steps = {each: abs(x.strides[each]) for each in range(x.ndim) if x.shape[each] > 1}
    count = math.prod([x.shape[each] for each in axis])
    return count > _MAX_DOUBLE_TERMS and min(steps, key=steps.__getitem__) not in axis


def vecdot(x1: Buffer, x2: Buffer, axis: int) -> Buffer:
    """Do ``numpy.vecdot`` along the last axis."""
    if _are_long_vectors(x1, x2):
        return _long_dot(x1, x2)
    if (wide := _WIDE.get(x1.dtype.char)) is None or x1.shape[-1] <= _MAX_RUNNING_TERMS:
        return _dot(x1, x2)
    is_vector = x1.strides[-1] == x2.strides[-1] == x1.itemsize
    if x1.shape[-1] <= (block := _MAX_DOT_TERMS if is_vector else _MAX_RUNNING_TERMS):
        return _dot(x1, x2)
    (left, left_rest), (right, right_rest) = (_split(x, x.ndim - 1, block) for x in (x1, x2))
    return np.asarray(_add(_dot(left, right), -1, wide) + _dot(left_rest, right_rest), x1.dtype)


def matmul(x1: Buffer, x2: Buffer) -> Buffer:
    """Do ``numpy.matmul``."""
    return _long_dot(x1, x2) if _are_long_vectors(x1, x2) else np.matmul(x1, x2)


def _are_long_vectors(x1: Buffer, x2: Buffer) -> bool:
    return x1.ndim == x2.ndim == 1 and x1.size > _MAX_SERIAL_DOT_TERMS and x1.dtype.char in "fd"


def _long_dot(x1: Buffer, x2: Buffer) -> Buffer:
    """Give BLAS short blocks. Its threads would spin afterwards, on the cores that ours need."""
    block = _MAX_DOT_TERMS if x1.strides == x2.strides == (x1.itemsize,) else _MAX_RUNNING_TERMS
    count, rest = divmod(x1.size, block)
    left, right = x1[rest:].reshape(count, block), x2[rest:].reshape(count, block)
    if x1.size < MIN_PARALLEL_SIZE:
        sums = _dot(left, right)
    else:
        sums, step = np.empty(count, x1.dtype), MIN_PARALLEL_SIZE // 2 // block
        in_slices(lambda part: _dot(left[part], right[part], sums[part]), count, step)
    return x1.dtype.type(_add(sums, 0, np.float64) + x1[:rest].dot(x2[:rest]))  # type: ignore[no-any-return]


def running(x: Buffer, axis: int, dtype: DType, include_initial: bool) -> Buffer:
    """Do ``numpy.cumulative_sum``, in 64 bits a slab at a time so as to need little memory."""
    if (wide := _WIDE.get(dtype.char)) is None or (length := x.shape[axis]) <= _MAX_RUNNING_TERMS:
        return np.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)
    out = empty((*x.shape[:axis], length + include_initial, *x.shape[axis + 1 :]), dtype)
    terms, totals = np.moveaxis(x, axis, 0), np.moveaxis(out, axis, 0)
    totals[0], totals = 0, totals[int(include_initial) :]
    step, carried = max(_SLAB_SIZE * length // max(x.size, 1), _MAX_RUNNING_TERMS), -wide(0)
    for start in range(0, length, step):
        slab: Buffer = terms[start : start + step].astype(wide)
        slab[0] += carried
        totals[start : start + step] = np.add.accumulate(slab, out=slab)
        carried = slab[-1]
    return out


def _split(x: Buffer, axis: int, block: int) -> tuple[Buffer, Buffer]:
    """View the whole blocks along an axis, with an axis for a block after it, and then the rest."""
    count, lead = x.shape[axis] // block, (slice(None),) * axis
    shape = (*x.shape[:axis], count, block, *x.shape[axis + 1 :])
    return x[*lead, : count * block].reshape(shape), x[*lead, count * block :]
