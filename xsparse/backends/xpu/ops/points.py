"""The launches that bound a point cloud and find the voxel of each point."""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import implements
from xsparse.ops import points
from xsparse.ops.points import Triple, VoxelGrid

from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, bits, build_of


@implements(points.finite_bounds, dtypes=FLOATS)
def finite_bounds(run: Launcher, points: Buffer) -> tuple[int, Triple, Triple]:
    dtype = points.dtype
    kernel, infinity = ("finite_bounds", build_of(points)), bits(math.inf, dtype)
    tiling = run.tile(points.shape[0], cost=4)
    corners, totals = run.empty((2 * tiling.tiles, 3), dtype), run.totals(tiling)
    run(kernel, tiling, points, infinity, corners, totals)
    whole, bounds = run.plan.whole(2 * tiling.tiles), run.empty((2, 3), dtype)
    run(kernel, whole, corners, infinity, bounds, run.totals(whole))
    count = run.output_size(totals)
    least, greatest = run.stream.download(bounds).tolist()
    return count, tuple(least), tuple(greatest)


@implements(points.quantize, dtypes=FLOATS)
def quantize(run: Launcher, points: Buffer, grid: VoxelGrid, base: int) -> Buffer:
    axes = [
        (*(bits(number, points.dtype) for number in numbers), extent)
        for *numbers, extent in zip(*grid, strict=True)
    ]
    keys = run.empty(points.shape[:1], np.int64)
    kernel, tiling = ("quantize", build_of(points)), run.tile(keys.size, cost=4)
    run(kernel, tiling, points, run.stream.table(axes), base, keys)
    return keys
