"""Padding a sparse array with its fill value, which only moves the entries."""

from __future__ import annotations

import array_api as xp
from array_api.extend import handles

from ..ops.keys import regrid, row_major
from ._arrays import SparseArray
from ._layout import rebuilt, sparse_axes
from ._pattern import check_grid


@handles("pad")
def _pad(x: SparseArray, widths: list[tuple[int, int]]) -> SparseArray:
    split = sparse_axes(x)
    shape = check_grid(tuple(n + sum(pair) for n, pair in zip(x.shape, widths, strict=True)))
    weights = row_major(shape[:split])
    origin = sum(before * weight for (before, _), weight in zip(widths, weights, strict=False))
    keys = regrid(x._pattern.keys(), x.shape[:split], weights) + origin
    values = xp.pad(x._values, [(0, 0), *widths[split:]], constant_values=x.fill_value)
    return rebuilt(x, keys, shape[:split], values)
