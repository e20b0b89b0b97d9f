"""The voxel grid over a set of points."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import array_api as xp
from array_api import Array

from ..ops.points import Triple, VoxelGrid


def grid_around(least: Triple, greatest: Triple, size: Triple, dtype: np.dtype[Any]) -> VoxelGrid:
    """Return the grid that starts at the points' minimum and just holds their maximum."""
    if least[0] > greatest[0]:
        least = greatest = (0.0,) * 3
    step = _rounded("voxel_size", size, dtype)
    with np.errstate(all="ignore"):
        last = np.floor(
            (np.asarray(greatest, dtype) - np.asarray(least, dtype)) / step.astype(dtype)
        )
    extents = _extents(last.astype(np.float64) + 1, size)
    return VoxelGrid(least, (math.inf,) * 3, tuple(step.tolist()), extents)


def grid_within(bounds: Any, size: Triple, dtype: np.dtype[Any]) -> VoxelGrid:
    """Return the grid that covers a user's ``(lower, upper)``."""
    try:
        lower, upper = (as_triple("bounds", corner) for corner in bounds)
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (lower, upper), each finite x, y and z, got {bounds!r}"
        ) from None
    if any(low >= high for low, high in zip(lower, upper, strict=True)):
        raise ValueError(f"bounds must have lower below upper on each axis, got {lower}, {upper}")
    with np.errstate(all="ignore"):
        cells = np.subtract(upper, lower) / size
        # 70.4 / 0.05 is a hair over 1408, in float32 too, and must not make a 1409th voxel.
        whole = np.abs(cells - np.rint(cells)) < 1e-6 * cells
    least, beyond = (tuple(_rounded("bounds", each, dtype).tolist()) for each in (lower, upper))
    step = tuple(_rounded("voxel_size", size, dtype).tolist())
    return VoxelGrid(
        least, beyond, step, _extents(np.where(whole, np.rint(cells), np.ceil(cells)), size)
    )


def as_triple(name: str, value: Any) -> Triple:
    """Check an argument that is one finite number, or x, y and z."""
    try:
        host = xp.to_numpy(value) if isinstance(value, Array) else value
        triple = np.broadcast_to(np.asarray(host, np.float64), 3)
    except (TypeError, ValueError):
        triple = None
    if triple is None or not np.isfinite(triple).all():
        raise ValueError(f"{name} must be one finite number or three (x, y, z), got {value!r}")
    return tuple(triple.tolist())


def _rounded(name: str, triple: Triple, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    with np.errstate(all="ignore"):
        rounded = np.asarray(triple).astype(dtype)
    if not np.isfinite(rounded).all() or (name == "voxel_size" and not rounded.all()):
        raise ValueError(f"{name} {triple} is beyond the range of the points' dtype, {dtype}")
    return rounded


def _extents(cells: np.ndarray[Any, Any], size: Triple) -> tuple[int, ...]:
    if not math.prod(cells.tolist()) < 2**62:
        raise ValueError(
            f"voxel_size {size} makes a grid of {tuple(cells.tolist())} voxels, too many for "
            "64-bit keys; use larger voxels, or bounds to leave out stray points"
        )
    return tuple(int(extent) for extent in cells)
