"""Cases for `xsparse.ops.points`."""

import itertools
import math

import numpy as np

from xsparse.ops.points import VoxelGrid, finite_bounds, quantize

from ...inputs import FEW_SIZES, supported
from ..operands import check
from ..table import case


@case(finite_bounds, quantize)
def point_bounds_and_voxels(device, rng):
    for dtype, size in itertools.product(supported(["float32", "float64"], device), FEW_SIZES):
        # Multiples of the voxel size, where the last bit of a division decides the voxel.
        points = (rng.integers(-400, 400, (size, 3)) * 0.05).astype(dtype)
        points[1::7, 0], points[2::31, 1], points[3::43, 2] = np.nan, np.inf, -np.inf
        check(finite_bounds, device, points)
        check(finite_bounds, device, points[1::7].copy())
        step = tuple(np.array([0.05, 0.1, 0.15], dtype).tolist())
        for upper in [(15.0, 15.0, 15.0), (math.inf,) * 3]:
            grid = VoxelGrid((-15.0, -16.0, -17.0), upper, step, (600, 310, 214))
            check(quantize, device, points, grid, 2**40)
