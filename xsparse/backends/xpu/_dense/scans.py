"""The launches of running sums and products, and of whole products of floats."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from array_api.extend import DType

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, bits
from .._runtime.words import contiguous, converted, full
from ..ops.factors import multiply_along, running_products

# The terms of a running sum. A lane of a work-group takes fewer, about a cache line.
_SPAN_ON_CPU, _SPAN_ON_GPU = 64, 16


def _running(
    run: Launcher, x: Buffer, *, axis: int, dtype: DType, include_initial: bool, is_product: bool
) -> Buffer:
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    shape = (*before, length + include_initial, *after)
    if not x.size:
        return full(run, shape, is_product, dtype)
    # Narrow integers wrap alike whether that is at each step or at the end.
    wide = np.dtype(np.int64) if dtype.kind in "iu" and dtype.itemsize < 8 else dtype
    terms, out = contiguous(run, converted(run, x, wide)), run.empty(shape, wide)
    if is_product and dtype.kind in "fc":
        sizes = math.prod(before), length, math.prod(after)
        running_products(run, terms, sizes, include_initial, out)
        return out
    item = np.dtype(wide.char.lower())  # The parts of a complex number are two columns.
    sizes = math.prod(before), length, math.prod(after) * wide.itemsize // item.itemsize
    _scan(run, is_product, item, terms, sizes, include_initial, out)
    return converted(run, out, dtype)


def _prod(
    run: Launcher, x: Buffer, *, axis: tuple[int, ...], keepdims: bool, dtype: DType
) -> Buffer:
    """Multiply floats. Integers take a generated kernel."""
    return multiply_along(run, converted(run, x, dtype), axis, keepdims)


def _scan(
    run: Launcher,
    is_product: bool,
    dtype: DType,
    x: Buffer,
    sizes: tuple[int, int, int],
    initial: bool,
    out: Buffer,
) -> None:
    lines, length, width = sizes
    span = _SPAN_ON_CPU if run.plan.lanes == 1 else _SPAN_ON_GPU
    span = length if length <= 2 * span else span
    parts, totals = -(-length // span), None
    kernel = "running", f"{dtype.kind.replace('u', 'i')}{dtype.itemsize}"
    tiling = run.tile(lines * parts * width, cost=2 << (span - 1).bit_length())
    # Only negative zero leaves every float as it is.
    given = is_product, bits(1 if is_product else -0.0, dtype), x, length, width, span, parts
    if parts > 1:
        totals = run.empty((tiling.size,), dtype)
        run(kernel, tiling, *given, True, totals, 0, None)
        _scan(run, is_product, dtype, totals, (lines, parts, width), False, totals)
    run(kernel, tiling, *given, False, totals, initial, out)


FUNCTIONS: dict[str, Callable[..., Buffer | None]] = {
    "cumulative_prod": functools.partial(_running, is_product=True),
    "cumulative_sum": functools.partial(_running, is_product=False),
    "prod": _prod,
}
