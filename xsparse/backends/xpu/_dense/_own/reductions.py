"""The launches of reductions, searches for an extreme, and dot products. None waits."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from array_api.extend import DType

from ..._runtime.buffers import Buffer, view
from ..._runtime.launch import Launcher
from ..._runtime.plans import LaunchPlan, Tiling
from ..._runtime.views import (
    BUILDS,
    Geometry,
    Layout,
    Shape,
    bits_of,
    geometry,
    layout_of,
    located,
    memory_order,
    strides_for,
    strides_in,
    with_strides,
)
from ...kernels import codes
from ...ops.factors import multiply_along
from . import elementwise
from .copies import astype

_BOOL, _INT64 = np.dtype(np.bool), np.dtype(np.int64)
_RUN = 64  # The terms that an accumulator takes, or twice as many if that saves a pass.
_PACK = 16  # The most items that a lane takes at once.
_MOST_FOLDED = 1024  # Accumulators. A wider row gets more, as it is quickest to read whole.
_FLAT = Layout(codes.FLAT, ())
_SEARCHES = codes.FIND, codes.FIND_AGAIN
_NEXT_PASS = {
    **dict.fromkeys((codes.DOT, codes.SQUARED_DISTANCE, codes.WIDE_SUM, codes.COUNT), codes.SUM),
    codes.FIND: codes.FIND_AGAIN,
}


class _Pass(NamedTuple):
    tiling: Tiling
    sizes: tuple[int, ...]  # The kernel's arguments from `length` to `fold`.
    shape: Shape  # Of its result.


class _Plan(NamedTuple):
    layout: Layout
    passes: list[_Pass]
    strides: Shape | None


@functools.lru_cache(maxsize=512)
def _plan(
    plan: LaunchPlan, axes: Shape, keepdims: bool, in_order: bool, *operands: Geometry
) -> _Plan:
    """Read the operands as they are stored, or the reduced axes `in_order` if places matter."""
    shape = np.broadcast_shapes(*(each[0] for each in operands))
    strides = [strides_in(shape, each) for each in operands]
    longest = [max(map(abs, steps)) for steps in zip(*strides, strict=True)]
    order = [axis for axis in memory_order(longest) if shape[axis] > 1]
    reduced, kept = [each for each in order if each in axes], [e for e in order if e not in axes]
    before = order.index(reduced[-1]) + 1 - len(reduced) if reduced else 0
    length = math.prod(shape[axis] for axis in reduced)
    if length * math.prod(shape[axis] for axis in kept[before:]) < max(_PACK, plan.lanes // 4):
        before = 0  # Short lines go side by side.
    order = [*kept[:before], *(sorted(reduced) if in_order else reduced), *kept[before:]]
    layout = layout_of(*([each[axis] for axis in order] for each in (shape, *strides)))

    shown = [axis for axis in range(len(shape)) if keepdims or axis not in axes]
    result = tuple(1 if axis in axes else shape[axis] for axis in shown)
    lines = math.prod(shape[axis] for axis in kept[:before])
    passes = _passes(plan, lines, length, math.prod(result) // lines)
    passes[-1] = passes[-1]._replace(shape=result)
    return _Plan(layout, passes, strides_for(result, [shown.index(axis) for axis in kept]))


def _passes(plan: LaunchPlan, lines: int, length: int, width: int) -> list[_Pass]:
    block = codes.REDUCTION_BLOCK if plan.lanes == 1 else plan.lanes
    columns = min(width, block)
    # Enough rows side by side to keep every lane busy, and few enough to be quick to fold.
    wanted = max(min(length, max(_PACK, plan.lanes) // columns), length // 8, 1)
    room = max(min(block, _MOST_FOLDED) // columns, 1)
    fold = min(1 << (wanted - 1).bit_length(), 1 << room.bit_length() - 1)
    span = length if length <= 2 * _RUN * fold else _RUN * fold
    parts = -(-length // span)
    jobs = lines * parts * -(-width // columns)
    each = max(plan.min_tile_size // (span * columns), -(-jobs // plan.max_tiles), 1)
    tiling = Tiling(jobs, each, -(-jobs // each))
    first = _Pass(tiling, (length, width, span, parts, columns, fold), (lines, parts, width))
    return [first, *(_passes(plan, lines, parts, width) if parts > 1 else ())]


def _launch(
    run: Launcher,
    function: int,
    plan: _Plan,
    dtype: DType,
    out_dtype: DType,
    x: Buffer,
    y: Buffer | None = None,
    *,
    least: bool = False,
    divisor: float = 0,
) -> Buffer:
    """Run the passes over operands that are read as `dtype`."""
    layout, word, found = plan.layout, dtype.itemsize, None
    operands: tuple[Buffer | int | None, ...]
    operands = located(x, word) + ((None, 0) if y is None else located(y, word))
    for step in plan.passes:
        out, earlier = run.empty(step.shape, out_dtype), found
        found = run.empty(step.shape, _INT64) if function in _SEARCHES else None
        run(
            ("reduce", BUILDS[dtype]),
            step.tiling,
            function << codes.FLAG_BITS
            | codes.UNSIGNED * (dtype.kind == "u")
            | codes.LEAST * least,
            layout.forms,
            layout.table(run),
            *operands,
            *step.sizes,
            bits_of(divisor, dtype) if divisor and step is plan.passes[-1] else 0,
            *(earlier, out, found),
        )
        function, dtype = _NEXT_PASS.get(function, function), out_dtype
        layout, operands = _FLAT, (out, 0, None, 0)
    return out if found is None else found


def _distinct(x: Buffer, axes: Shape) -> tuple[Geometry, int]:
    """Leave out the reduced axes that only repeat, and count the copies that they make."""
    shape, strides = geometry(x)
    if all(strides):
        return (shape, strides), 1
    repeats = [axis for axis in axes if not strides[axis]]
    once = tuple(1 if axis in repeats else extent for axis, extent in enumerate(shape))
    return (once, strides), math.prod(shape[axis] for axis in repeats)


def _reduce(
    run: Launcher,
    function: int,
    out_dtype: DType | None,
    x: Buffer,
    *,
    axis: Shape,
    keepdims: bool,
    least: bool = False,
) -> Buffer | None:
    # A view that repeats may be far larger than its memory.
    if x.dtype not in BUILDS and function >= codes.COUNT and all(geometry(x)[1]):
        truths = astype(run, x, _BOOL)
        x = x if truths is None else truths
    dtype = x.dtype
    if dtype not in BUILDS or not x.size:
        return None
    out_dtype = dtype if out_dtype is None else out_dtype
    if dtype == _BOOL and function == codes.EXTREME:  # These ask only whether a byte is zero.
        function = codes.ALL if least else codes.ANY
    elif dtype == _BOOL and function == codes.WIDE_SUM:
        function = codes.COUNT
    read, copies = (geometry(x), 1) if function == codes.PRODUCT else _distinct(x, axis)
    plan = _plan(run.plan, axis, keepdims, False, read)
    out = _launch(run, function, plan, dtype, out_dtype, x, least=least)
    if copies > 1 and function in (codes.SUM, codes.WIDE_SUM, codes.COUNT):
        out = elementwise.launch(run, codes.MULTIPLY, out_dtype, out, copies)
    return with_strides(out, plan.strides)


def _sum_floats(run: Launcher, x: Buffer, axes: Shape, keepdims: bool, mean: bool) -> Buffer | None:
    """Add real or complex numbers. The parts of a complex one are a further axis."""
    if x.dtype.char not in "fdFD" or not x.size:
        return None
    (shape, strides), copies = _distinct(x, axes)
    dtype, is_complex = np.dtype(x.dtype.char.lower()), x.dtype.kind == "c"
    if is_complex:
        shape, strides = (*shape, 2), (*(2 * step for step in strides), 1)
    plan = _plan(run.plan, axes, keepdims, False, (shape, strides))
    count = math.prod(shape[axis] for axis in axes) if mean else 0
    out = _launch(run, codes.SUM, plan, dtype, dtype, x, divisor=count)
    if copies > 1 and not mean:
        out = elementwise.launch(run, codes.MULTIPLY, dtype, out, copies)
    if not is_complex:
        return with_strides(out, plan.strides)
    halved = plan.strides and tuple(step // 2 for step in plan.strides[:-1])
    return with_strides(view(out, out.shape[:-1], x.dtype), halved)


def _sum(run: Launcher, x: Buffer, *, axis: Shape, keepdims: bool, dtype: DType) -> Buffer | None:
    if x.dtype != dtype:
        if x.dtype in BUILDS and dtype.kind in "iu" and dtype.itemsize == 8:
            return _reduce(run, codes.WIDE_SUM, dtype, x, axis=axis, keepdims=keepdims)
        if (converted := astype(run, x, dtype)) is None:
            return None
        x = converted
    if dtype.kind in "fc":
        return _sum_floats(run, x, axis, keepdims, mean=False)
    return _reduce(run, codes.SUM, dtype, x, axis=axis, keepdims=keepdims)


def _prod(run: Launcher, x: Buffer, *, axis: Shape, keepdims: bool, dtype: DType) -> Buffer | None:
    factors = x if x.dtype == dtype else astype(run, x, dtype)
    if factors is None:
        return None
    if dtype.kind in "fc":
        return multiply_along(run, factors, axis, keepdims)
    return _reduce(run, codes.PRODUCT, dtype, factors, axis=axis, keepdims=keepdims)


def _mean(run: Launcher, x: Buffer, *, axis: Shape, keepdims: bool) -> Buffer | None:
    return _sum_floats(run, x, axis, keepdims, mean=True)


def _var(
    run: Launcher, x: Buffer, *, axis: Shape, keepdims: bool, correction: float
) -> Buffer | None:
    mean = _mean(run, x, axis=axis, keepdims=True) if x.dtype.kind == "f" else None
    if mean is None:
        return None
    plan = _plan(run.plan, axis, keepdims, False, geometry(x), geometry(mean))
    count = math.prod(x.shape[each] for each in axis) - correction
    out = _launch(run, codes.SQUARED_DISTANCE, plan, x.dtype, x.dtype, x, mean, divisor=count)
    return with_strides(out, plan.strides)


def _std(
    run: Launcher, x: Buffer, *, axis: Shape, keepdims: bool, correction: float
) -> Buffer | None:
    variance = _var(run, x, axis=axis, keepdims=keepdims, correction=correction)
    return None if variance is None else elementwise.launch(run, codes.SQRT, x.dtype, variance)


def _find(
    run: Launcher, x: Buffer, *, axis: int | None, keepdims: bool, least: bool
) -> Buffer | None:
    if x.dtype not in BUILDS or not x.size:
        return None
    axes = tuple(range(x.ndim)) if axis is None else (axis,)
    x = elementwise.zeros_and_ones(run, x) if x.dtype == _BOOL else x
    plan = _plan(run.plan, axes, keepdims, True, geometry(x))
    found = _launch(run, codes.FIND, plan, x.dtype, x.dtype, x, least=least)
    return with_strides(found, plan.strides)


def _vecdot(run: Launcher, x1: Buffer, x2: Buffer, *, axis: int = -1) -> Buffer | None:
    """Sum along the last axis. A call that broadcasts both operands is a matrix product."""
    dtype, left, right = x1.dtype, x1.shape, x2.shape
    shape = left if left == right else np.broadcast_shapes(left, right)
    if shape not in (left, right) or 0 in shape or dtype == _BOOL or dtype not in BUILDS:
        return None
    plan = _plan(run.plan, (len(shape) - 1,), False, False, geometry(x1), geometry(x2))
    return with_strides(_launch(run, codes.DOT, plan, dtype, dtype, x1, x2), plan.strides)


def _matmul(run: Launcher, x1: Buffer, x2: Buffer) -> Buffer | None:
    """Take vectors, and a vector with a matrix of integers, which oneMKL does not."""
    if x1.ndim == x2.ndim == 1 or (x1.dtype.kind in "iu" and x2.ndim == 1):
        return _vecdot(run, x1, x2)
    return _vecdot(run, x1, x2.mT) if x1.dtype.kind in "iu" and x1.ndim == 1 else None


def _plain(function: int, dtype: DType | None, least: bool = False) -> Callable[..., Buffer | None]:
    return lambda run, x, **options: _reduce(run, function, dtype, x, least=least, **options)


FUNCTIONS: dict[str, Callable[..., Buffer | None]] = {
    "all": _plain(codes.ALL, _BOOL),
    "any": _plain(codes.ANY, _BOOL),
    "argmax": functools.partial(_find, least=False),
    "argmin": functools.partial(_find, least=True),
    "count_nonzero": _plain(codes.COUNT, _INT64),
    "matmul": _matmul,
    "max": _plain(codes.EXTREME, None),
    "mean": _mean,
    "min": _plain(codes.EXTREME, None, least=True),
    "prod": _prod,
    "std": _std,
    "sum": _sum,
    "var": _var,
    "vecdot": _vecdot,
}
