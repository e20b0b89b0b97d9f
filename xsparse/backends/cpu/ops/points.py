"""The bounds of a point cloud, and the voxel of each point."""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import implements
from xsparse.ops import points
from xsparse.ops.points import Triple, VoxelGrid

from .._instructions import choose
from .._jit import Loop, Pointer, Split, chunk_count
from .._memory import Buffer, empty


@implements(points.finite_bounds, work=lambda cloud: 4 * cloud.size)
def finite_bounds(split: Split, points: Buffer) -> tuple[int, Triple, Triple]:
    step = split.step(32)
    chunks = chunk_count(len(points), step)
    counts, corners = empty((chunks,), np.int64), empty((chunks, 2, 3), points.dtype)
    corners[:, 0], corners[:, 1] = math.inf, -math.inf
    _bound(len(points), step, points, counts, corners)
    least = corners[:, 0].min(axis=0, initial=math.inf)
    greatest = corners[:, 1].max(axis=0, initial=-math.inf)
    return int(counts.sum()), tuple(least.tolist()), tuple(greatest.tolist())


@implements(points.quantize, work=lambda cloud, *_: 2 * cloud.size)
def quantize(split: Split, points: Buffer, grid: VoxelGrid, base: int) -> Buffer:
    box, extents = np.array(grid[:3], points.dtype), np.array(grid.extents, np.int64)
    out = empty((len(points),), np.int64)
    _quantize(len(points), split.step(32), points, box, extents, base, out)
    return out


@Loop
def _bound(
    chunk: int, start: int, stop: int, points: Pointer, counts: Pointer, corners: Pointer
) -> None:
    low_x = low_y = low_z = corners[6 * chunk]
    high_x = high_y = high_z = corners[6 * chunk + 3]
    count = 0
    for i in range(start, stop):
        x, y, z = points[3 * i], points[3 * i + 1], points[3 * i + 2]
        if (x - x) + (y - y) + (z - z) == 0:  # Otherwise it is NaN.
            count += 1
            low_x, high_x = x if x < low_x else low_x, x if x > high_x else high_x
            low_y, high_y = y if y < low_y else low_y, y if y > high_y else high_y
            low_z, high_z = z if z < low_z else low_z, z if z > high_z else high_z
    counts[chunk] = count
    first = 6 * chunk
    corners[first], corners[first + 1], corners[first + 2] = low_x, low_y, low_z
    corners[first + 3], corners[first + 4], corners[first + 5] = high_x, high_y, high_z


@Loop
def _quantize(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    box: Pointer,
    extents: Pointer,
    base: int,
    out: Pointer,
) -> None:
    for i in range(start, stop):
        key, is_inside = 0, True
        for axis in range(2, -1, -1):
            along = points[3 * i + axis]
            is_inside &= (along >= box[axis]) & (along < box[3 + axis])
            cell = int((along - box[axis]) / box[6 + axis])
            key = key * extents[axis] + min(cell, extents[axis] - 1)
        out[i] = choose(is_inside, key + base, -1)
