"""The launches that merge two sorted patterns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

import numpy as np

from array_api.backend import Segments, implements
from array_api.extend import DTypeLike
from xsparse.ops import merging

from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, build_of

_BUILT = *FLOATS, np.int32, np.int64
_OPERATIONS = *get_args(merging.Arithmetic), *get_args(merging.Ordering)


@implements(merging.merge)
def merge(
    run: Launcher, left: Segments[Buffer], right: Segments[Buffer]
) -> tuple[Segments[Buffer], Buffer, Buffer]:
    kernel = ("merge", build_of(left.keys))
    union, (from_left, from_right) = _merge(run, kernel, left, right, [np.int64] * 2)
    return union, from_left, from_right


@implements(merging.merge_values, dtypes=_BUILT)
def merge_values(
    run: Launcher,
    left: Segments[Buffer],
    right: Segments[Buffer],
    left_values: Buffer,
    right_values: Buffer,
    operation: merging.Arithmetic,
    fills: tuple[np.generic, np.generic, np.generic],
) -> tuple[Segments[Buffer], Buffer]:
    return _combined(run, left, right, left_values, right_values, operation, fills)


@implements(merging.merge_compared, dtypes=_BUILT)
def merge_compared(
    run: Launcher,
    left: Segments[Buffer],
    right: Segments[Buffer],
    left_values: Buffer,
    right_values: Buffer,
    operation: merging.Ordering,
    fills: tuple[np.generic, np.generic, np.generic],
) -> tuple[Segments[Buffer], Buffer]:
    return _combined(run, left, right, left_values, right_values, operation, fills)


def _combined(
    run: Launcher,
    left: Segments[Buffer],
    right: Segments[Buffer],
    left_values: Buffer,
    right_values: Buffer,
    operation: str,
    fills: tuple[np.generic, np.generic, np.generic],
) -> tuple[Segments[Buffer], Buffer]:
    dtype = left_values.dtype
    kernel = ("merge_values", build_of(left.keys), build_of(left_values))
    table = run.stream.table(fills, dtype)
    extra = left_values, right_values, table, _OPERATIONS.index(operation)
    union, (values,) = _merge(run, kernel, left, right, [dtype], *extra)
    return union, values


def _merge(
    run: Launcher,
    kernel: tuple[str, ...],
    left: Segments[Buffer],
    right: Segments[Buffer],
    dtypes: Sequence[DTypeLike],
    *extra: Buffer | int,
) -> tuple[Segments[Buffer], list[Buffer]]:
    """Run a merge that writes an array of each of `dtypes` beside the keys, and close its gaps."""
    runs, most = left.offsets.size - 1, left.keys.size + right.keys.size
    tiling = run.tile(most + runs, cost=1 if run.plan.lanes > 1 else 4)
    if not tiling.tiles:
        tiling = run.plan.whole(0)
    marks, totals = run.empty((3 * tiling.tiles,), np.int64), run.totals(tiling)
    offsets = run.empty((runs + 1,), np.int64)
    spread = [run.empty((most,), dtype) for dtype in (left.keys.dtype, *dtypes)]
    run(kernel, tiling, *left, *right, runs, marks, totals, offsets, *spread, *extra)
    size, packed = run.output_size(totals), list[Buffer]()
    while spread:
        source = spread.pop(0)  # Once moved, its memory can serve the next result.
        out = run.empty((size,), source.dtype)
        width = source.itemsize // 4
        run(("close_gaps", "u4"), tiling, marks, totals, source, width, out, not packed, offsets)
        packed.append(out)
    return Segments(offsets, packed[0]), packed[1:]
