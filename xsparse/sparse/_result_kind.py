"""Reductions whose result must be sparse, with a layout and a fill value that no size changes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import handles

from ._arrays import SparseArray, cast_fill
from ._convert import to_coo
from ._layout import refilled, sparse_axes


@handles("reduce_to_sparse")
def _reduce_to_sparse(
    reduction: Callable[..., Array],
    x: Array,
    *,
    axis: int | tuple[int, ...] | None,
    keepdims: bool,
    **options: object,
) -> SparseArray:
    result = reduction(x, axis=axis, keepdims=keepdims, **options)
    if not isinstance(x, SparseArray):
        return to_coo(result)
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    split = sum(keepdims or each not in axes for each in range(sparse_axes(x))) or result.ndim
    if isinstance(result, SparseArray):
        return to_coo(result, split)
    fill = 0  # Of a line that has no entries, every place holds the extreme.
    if "arg" not in reduction.__name__:
        line = xp.zeros([x.shape[each] for each in axes], device=x.device, format="coo")
        fill = reduction(xp.full_like(line, x.fill_value, dtype=x.dtype), **options).item()
    return refilled(result, split, cast_fill(fill, result.dtype))
