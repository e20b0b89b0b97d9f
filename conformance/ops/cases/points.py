"""Cases for `xsparse.ops.points`."""

import itertools
import math

import numpy as np

from xsparse.ops.points import VoxelGrid, finite_bounds, quantize

from ...checks import assert_equal
from ...inputs import FEW_SIZES, supported
from ..operands import put
from ..table import case


@case(finite_bounds, quantize)
def point_bounds_and_voxels(device, rng):
    for dtype, size in itertools.product(supported(["float32", "float64"], device), FEW_SIZES):
        # Multiples of the voxel size, where the last bit of a division decides the voxel.
        points = (rng.integers(-400, 400, (size, 3)) * 0.05).astype(dtype)
        points[1::7, 0], points[2::31, 1], points[3::43, 2] = np.nan, np.inf, -np.inf
        for cloud in (points, points[1::7]):
            finite = cloud[np.isfinite(cloud).all(axis=1)]
            least, greatest = finite.min(0, initial=np.inf), finite.max(0, initial=-np.inf)
            assert finite_bounds(put(cloud)) == (len(finite), tuple(least), tuple(greatest))
        step = tuple(np.array([0.05, 0.1, 0.15], dtype).tolist())
        for upper in [(15.0, 15.0, 15.0), (math.inf,) * 3]:
            grid = VoxelGrid((-15.0, -16.0, -17.0), upper, step, (600, 310, 214))
            inside = ((points >= grid.lower) & (points < grid.upper)).all(axis=1)
            cells = np.floor((points[inside] - np.array(grid.lower, dtype)) / np.array(step, dtype))
            zyx, keys = cells.astype(np.int64).T[::-1], np.full(size, -1, np.int64)
            keys[inside] = 2**40 + np.ravel_multi_index(zyx, grid.extents[::-1], mode="clip")
            assert_equal(quantize(put(points), grid, 2**40), keys)
