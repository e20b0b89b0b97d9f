"""Each function that a backend may fuse gives what its composed form gives."""

import itertools
import math

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Pairs, Segments
from xsparse.ops.comparison import rows_differ
from xsparse.ops.keys import join_keys, ravel, regrid, row_major, split_keys, unravel
from xsparse.ops.merging import merge_values
from xsparse.ops.points import VoxelGrid, finite_bounds, quantize
from xsparse.ops.scans import is_increasing, run_offsets

from .checks import assert_equal
from .inputs import DTYPES, EDGE_SIZES, FEW_SIZES, random_keys, small_values, supported

pytestmark = pytest.mark.every_mode


def place(value, device):
    if isinstance(value, Segments | Pairs):
        return type(value)(*(place(part, device) for part in value))
    return xs.asarray(value, device=device) if isinstance(value, np.ndarray) else value


def assert_same(actual, expected):
    if isinstance(expected, xs.Array):
        assert_equal(actual, xs.to_numpy(expected))
    elif isinstance(expected, tuple):
        for parts in zip(actual, expected, strict=True):
            assert_same(*parts)
    else:
        assert actual == expected


def check(function, device, *args):
    """Compare with the composed form, run on the host in NumPy."""
    with xs.default_device("cpu") as host, host._backend.forcing("numpy"):
        expected = function.__wrapped__(*(place(arg, host) for arg in args))
    assert_same(function(*(place(arg, device) for arg in args)), expected)
    return expected


@pytest.mark.parametrize(
    "shape",
    [
        (),
        (9,),
        (1, 158, 1499, 2882),
        (10**9, 10**9),
        (3, 2**61 - 1),
        (2**32 + 1, 1, 2**30 + 3),
        (2, 3, 1, 5, 7, 2, 2, 3, 4, 2, 3),
    ],
)
def test_key_arithmetic(device, shape):
    rng, bound = np.random.default_rng(0), math.prod(shape)
    weights = tuple(w * (axis != 2) for axis, w in enumerate(row_major(shape[::-1])[::-1]))
    for size in FEW_SIZES:
        keys = rng.integers(0, bound, size)
        keys[:1] = bound - 1
        for each in (keys, np.sort(keys)):
            check(unravel, device, each, shape)
            check(regrid, device, each, shape, weights)
        where = np.array(np.unravel_index(keys, shape) if shape else [], np.int64)
        for dtype in ("int32", "int64")[max(shape, default=0) >= 2**31 :]:
            check(ravel, device, where.reshape(len(shape), size).astype(dtype), weights)


def test_order_and_runs(device):
    rng = np.random.default_rng(0)
    for size in EDGE_SIZES:
        keys = random_keys(rng, size, 2**62)
        check(is_increasing, device, keys)
        if size:
            check(run_offsets, device, keys)
            check(run_offsets, device, np.sort(rng.choice(keys, size)))
        for spot in {1, size // 2, size - 1} if size > 3 else ():
            broken = keys.copy()
            broken[spot] = broken[spot - 1]
            check(is_increasing, device, broken)


def test_rows_differ(device):
    rng = np.random.default_rng(0)
    for dtype, width in itertools.product(supported(DTYPES, device), [0, 1, 3, 16]):
        kind = np.dtype(dtype).kind
        for fill in [
            0,
            1,
            *[np.nan, np.inf] * (kind in "fc"),
            *[complex(1, np.nan)] * (kind == "c"),
        ]:
            rows = small_values(rng, (1025, width), dtype, 0.5 / max(width, 1), fill)
            if kind in "fc":
                rows[:3] = np.array([-0.0, -np.nan, -np.inf])[:, None]
            check(rows_differ, device, rows, np.dtype(dtype).type(fill))


@pytest.mark.parametrize(
    ("runs", "width"), [(1, 2**18), (300, 1000), (9000, 2**40), (0, 5), (5, 0)]
)
def test_keys_to_rows_and_back(device, runs, width):
    rng, dtype = np.random.default_rng(0), np.dtype(np.int32 if width < 2**31 else np.int64)
    for size in EDGE_SIZES if runs * width else [0]:
        keys = random_keys(rng, size, max(runs * width, 1))
        check(split_keys, device, keys, runs, width, dtype)
        offsets = np.searchsorted(keys, np.arange(runs + 1) * width)
        check(join_keys, device, Segments(offsets, (keys % max(width, 1)).astype(dtype)), width)


@pytest.mark.parametrize("width", [4000, 2**40])
@pytest.mark.parametrize("lengths", [(0, 0, 1, 2), (0, 15, 16, 17, 32), (0, 0, 0, 3, 40, 3000)])
def test_keys_to_rows_of_mixed_lengths(device, lengths, width):
    counts = np.random.default_rng(0).choice(lengths, 400)
    keys = np.concat([run * width + np.arange(n) + width - n for run, n in enumerate(counts)])
    rows = check(split_keys, device, keys, 400, width, np.min_scalar_type(-max(width, 2**30)))
    np.testing.assert_array_equal(np.diff(xs.to_numpy(rows.offsets)), counts)


@pytest.mark.parametrize("operation", ["add", "subtract", "multiply", "divide"])
@pytest.mark.parametrize(("runs", "key_dtype"), [(1, "int64"), (700, "int32")])
def test_merge_values(device, operation, runs, key_dtype):
    rng = np.random.default_rng(0)
    cases = [("float32", (0, 0), size) for size in EDGE_SIZES]
    cases += itertools.product(
        supported(["float32", "float64"], device), [(0, 0), (2, 0), (np.nan, 1)], [700, 4096]
    )
    for dtype, fills, size in cases:
        width, sides, values = 2 * size // runs + 1, [], []
        for count in (size // 3, size - size // 3):
            keys = random_keys(rng, count, runs * width)
            offsets = np.searchsorted(keys, np.arange(runs + 1) * width)
            sides.append(Segments(offsets, (keys % width).astype(key_dtype)))
            values.append(small_values(rng, count, dtype))
            if size % 4 == 0 and count:
                values[-1][rng.integers(0, count, 2)] = np.nan, np.inf
        fills = np.array(fills, dtype)
        with np.errstate(all="ignore"):
            fills = (*fills, getattr(np, operation)(*fills))
        check(merge_values, device, *sides, *values, operation, fills)


def test_point_bounds_and_voxels(device):
    rng = np.random.default_rng(0)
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
