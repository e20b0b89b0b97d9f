"""The launches that sort along an axis. Every sort is stable."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from array_api.extend import DType

from ....codegen.parsing import division
from ....codegen.strided import permuted
from .._runtime.buffers import Buffer, layout_of, restrided, view
from .._runtime.launch import Launcher, bits
from .._runtime.plans import Tiling
from .._runtime.words import contiguous, converted
from ..ops.gathering import take
from ..ops.ordering import radix_sort
from .library import check_size

_INT32, _INT64, _FLOAT32 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.float32)
# In bits. A digit's table should be small beside the line, and has to fit the kernel's scratch.
_MAX_DIGIT_BITS = 11
_DIGIT_BITS = 6, 8, _MAX_DIGIT_BITS  # A line takes the widest that has no more buckets than items.


def _sort(
    run: Launcher, x: Buffer, *, axis: int, descending: bool, stable: bool, has_places: bool
) -> Buffer | None:
    if x.dtype.kind == "c":
        return None
    if not x.size:
        return run.empty(x.shape, _INT64 if has_places else x.dtype)
    check_size("argsort" if has_places else "sort", x.size)
    items = x if x.itemsize >= 4 else converted(run, x, _FLOAT32 if x.dtype.kind == "f" else _INT32)
    lines = contiguous(run, _last(items, axis))
    order = _order(lines.dtype, descending)
    sort = _by_moving if run.plan.lanes == 1 else _by_keys
    out = sort(run, lines, order, has_places)
    return _last(out, axis) if has_places else converted(run, _last(out, axis), x.dtype)


def _last(x: Buffer, axis: int) -> Buffer:
    """Swap an axis with the last."""
    order = list(range(x.ndim))
    order[axis], order[-1] = order[-1], axis
    return restrided(x, permuted(layout_of(x), order))


def _order(dtype: DType, descending: bool) -> tuple[int, int]:
    """Return the kernels' `infinity` and `flip`."""
    top = 0 if dtype.kind == "u" else -(1 << 8 * dtype.itemsize - 1)
    return bits(math.inf, dtype) if dtype.kind == "f" else 0, ~top if descending else top


def _by_moving(run: Launcher, x: Buffer, order: tuple[int, int], has_places: bool) -> Buffer:
    def room(shape: tuple[int, ...]) -> tuple[Buffer, Buffer | None]:
        return run.empty(shape, x.dtype), run.empty(shape, _INT64) if has_places else None

    length, build, plan = x.shape[-1], f"i{x.itemsize}", run.plan
    lines, span = x.size // length, max(4 * plan.min_tile_size, -(-length // plan.max_tiles))
    if length <= span or 8 * lines >= plan.max_tiles:
        digit = max([bits for bits in _DIGIT_BITS if 1 << bits <= length], default=_DIGIT_BITS[0])
        each = max(plan.min_tile_size // (8 * length), -(-lines // plan.max_tiles))
        tiling = Tiling(lines, each, -(-lines // each))
        spare, new = room((tiling.tiles, length)), room(x.shape)
        run(("sort_lines", build), tiling, *order, has_places, x, length, digit, *spare, *new)
        return new[0] if new[1] is None else new[1]
    tiling = Tiling(length, span, -(-length // span), lines)
    table = run.empty(((tiling.groups << _MAX_DIGIT_BITS) + 1,), _INT64)
    old: tuple[Buffer, Buffer | None] = x, None
    new, other = room(x.shape), room(x.shape)
    for shift in range(0, 8 * x.itemsize, _MAX_DIGIT_BITS):
        given = ("sort_digit", build), tiling, *order, has_places, *old, shift, _MAX_DIGIT_BITS
        run(*given, True, table, *new)
        run.running_totals(view(table, (table.size - 1,), _INT64), table)
        run(*given, False, table, *new)
        old, new, other = new, other, new
    return old[0] if old[1] is None else old[1]


def _by_keys(run: Launcher, x: Buffer, order: tuple[int, int], has_places: bool) -> Buffer:
    """Sort every item by its key, and then by its line."""
    length, keys = x.shape[-1], run.empty((x.size,), _INT64)
    run(("order_keys", f"i{x.itemsize}"), run.tile(x.size), *order, x, keys)
    places = radix_sort(run, keys, 1 << 8 * x.itemsize, _INT64, overwrite=True)[1]
    if length < x.size:
        lines = run.generated.call(*division("floor_divide", places, length))
        moves = radix_sort(run, lines, x.size // length, _INT64, overwrite=True)[1]
        places = take(run, places, moves)
    if not has_places:
        return view(take(run, view(x, (x.size,), x.dtype), places), x.shape, x.dtype)
    places = view(places, x.shape, _INT64)
    if length == x.size:
        return places
    return run.generated.call(*division("remainder", places, length))


FUNCTIONS: dict[str, Callable[..., Buffer | None]] = {
    "argsort": functools.partial(_sort, has_places=True),
    "sort": functools.partial(_sort, has_places=False),
}
