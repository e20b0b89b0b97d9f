"""Checking a layer's input and its kernel's geometry."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from array_api import Array
from array_api.backend import Window

from ..sparse import CooArray

PerAxis: TypeAlias = int | Sequence[int]

# Sites are numbered in 32 bits. The limit on taps (a 32 x 32 x 32 kernel) turns a slip such as
# kernel_size=1001 into an error instead of an hour's search.
_MAX_INT32 = 2**31 - 1
_MAX_TAPS = 2**15


def check_sites(x: Array) -> CooArray:
    """Return `x`, or raise unless it is a batch of sparse voxel grids."""
    expected = "x must be COO of shape (N, D, H, W, C) with sparse_dim 4"
    if not isinstance(x, CooArray):
        given = f"a {x.format} array" if isinstance(x, Array) else type(x).__name__
        raise TypeError(f"{expected}, got {given}; see xs.nn.voxelize and xs.to_coo")
    if x.ndim != 5 or x.sparse_dim != 4:
        raise ValueError(f"{expected}, got shape {x.shape} with sparse_dim {x.sparse_dim}")
    if x.fill_value != 0:
        raise ValueError(f"x must have fill value 0, got {x.fill_value}")
    check_site_count(x.nnz)
    return x


def check_site_count(sites: int) -> None:
    """Raise if a layer's sites cannot be numbered."""
    if sites > _MAX_INT32:
        raise ValueError(f"a layer takes at most {_MAX_INT32} sites, got {sites}; split the batch")


def make_window(size: PerAxis, stride: PerAxis, padding: PerAxis, dilation: PerAxis) -> Window:
    """Check a kernel's geometry and give it a value per axis."""
    window = Window(
        _per_axis("kernel size", size, 1),
        _per_axis("stride", stride, 1),
        _per_axis("padding", padding, 0),
        _per_axis("dilation", dilation, 1),
    )
    if math.prod(window.size) > _MAX_TAPS:
        raise ValueError(f"kernel size {window.size} has more than the limit of {_MAX_TAPS} taps")
    return window


def centred(window: Window) -> Window:
    """Return the window of a submanifold layer: odd, of stride one, and padded to its reach."""
    if any(size % 2 == 0 for size in window.size):
        raise ValueError(f"a submanifold kernel must be odd along each axis, got {window.size}")
    if set(window.stride) != {1}:
        raise ValueError(f"a submanifold layer has stride 1, got {window.stride}; use conv3d")
    reach = tuple(size // 2 * gap for size, gap in zip(window.size, window.dilation, strict=True))
    if any(window.padding) and window.padding != reach:
        raise ValueError(
            f"a submanifold kernel is centred, which is padding {reach}; got {window.padding}. "
            "Leave padding out"
        )
    return window._replace(padding=reach)


def output_grid(grid: tuple[int, ...], window: Window) -> tuple[int, ...]:
    """Return the (N, D, H, W) that a convolution makes of `grid`."""
    extents = []
    for name, extent, size, stride, padding, dilation in zip("DHW", grid[1:], *window, strict=True):
        padded, span = extent + 2 * padding, dilation * (size - 1) + 1
        if not span <= padded < 2**63:
            raise ValueError(
                f"along {name} the kernel spans {span}, which does not fit the padded extent "
                f"{padded}; change the padding, kernel size or dilation"
            )
        extents.append((padded - span) // stride + 1)
    return (grid[0], *extents)


def _per_axis(name: str, value: PerAxis, least: int) -> tuple[int, ...]:
    try:
        values = tuple(map(operator.index, value if np.iterable(value) else (value,) * 3))
    except TypeError:
        raise TypeError(f"{name} must be an integer or three integers, got {value!r}") from None
    if len(values) != 3 or not all(least <= each <= _MAX_INT32 for each in values):
        raise ValueError(
            f"{name} must be one integer or three, each from {least} to {_MAX_INT32}, got {value!r}"
        )
    return values
