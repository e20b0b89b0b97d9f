"""voxelize, against grouping by numpy.unique."""

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_canonical, assert_equal
from .inputs import FEW_SIZES, small_values, supported, views

pytestmark = pytest.mark.every_mode

FOLDS = {
    "mean": np.mean,
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "first": lambda rows, axis: rows[0],
}


def grouped(points, size, batch=0):
    """Return the sites, each point's site and the grid's extents."""
    cells = np.floor((points - points.min(0)) / np.asarray(size, points.dtype)).astype(int)[:, ::-1]
    sites, inverse = np.unique(
        np.c_[np.zeros(len(cells), int) + batch, cells], axis=0, return_inverse=True
    )
    return sites.T, inverse.ravel(), tuple(cells.max(0) + 1)


def test_the_one_channel_counts_points(device):
    rng = np.random.default_rng(0)
    for dtype in supported(["float32", "float64"], device):
        for count in FEW_SIZES[1:]:
            points = (rng.standard_normal((count, 3)) * 3).astype(dtype)
            sites, inverse, extents = grouped(points, (0.3, 0.5, 1.1))
            x, found = xs.nn.voxelize(points, voxel_size=(0.3, 0.5, 1.1), return_inverse=True)
            assert x.shape == (1, *extents, 1)
            assert_equal(x.indices, sites)
            assert_equal(x.values, np.bincount(inverse).astype(dtype)[:, None])
            assert_equal(found, inverse)


@pytest.mark.parametrize("reduce", FOLDS)
def test_features_of_any_strides_are_reduced(device, reduce):
    rng = np.random.default_rng(1)
    points, features = (
        rng.standard_normal((3000, 3), np.float32),
        small_values(rng, (3000, 2), "float32"),
    )
    points[::4] = 0
    _, inverse, _ = grouped(points, 0.7)
    expected = [
        FOLDS[reduce](features[inverse == site], axis=0) for site in range(inverse.max() + 1)
    ]
    for cloud, table in zip(views(points), views(features), strict=True):
        x = xs.nn.voxelize(cloud, table, voxel_size=0.7, reduce=reduce)
        assert_equal(x.values, np.float32(expected), rtol=3e-7)


def test_a_batch_shares_one_grid(device):
    rng = np.random.default_rng(2)
    clouds = [rng.standard_normal((n, 3), np.float32) + n / 100 for n in (300, 0, 500)]
    features = [np.ones(len(cloud), np.float32) for cloud in clouds]
    sites, inverse, extents = grouped(np.concat(clouds), 0.5, np.repeat([0, 2], [300, 500]))
    x, found = xs.nn.voxelize(clouds, features, voxel_size=0.5, reduce="sum", return_inverse=True)
    assert x.shape == (3, *extents, 1)
    assert_equal(x.indices, sites)
    assert_equal(x.values, np.bincount(inverse).astype(np.float32)[:, None])
    assert_equal(found, inverse)


def test_bounds_are_half_open(device):
    below = np.nextafter(np.float32(70.4), 0)
    points = np.float32([[70.4, 0, 0], [below, 0, 0], [0, -40, -3], [-0.01, 0, 0], [1, 1, 0.97]])
    bounds = (0, -40, -3), (70.4, 40, 0.95)
    x, found = xs.nn.voxelize(
        points, voxel_size=(0.05, 0.05, 0.1), bounds=bounds, return_inverse=True
    )
    assert x.shape == (1, 40, 1600, 1408, 1)
    assert_equal(x.indices, [[0, 0], [0, 30], [0, 800], [0, 1407]])
    assert_equal(found, [-1, 1, 0, -1, -1])


def test_points_that_are_not_finite_are_dropped_and_counted(device):
    points = np.float32([[np.nan, -9, 0], [0, 0, 0], [0, np.inf, 0], [1, 0, 0], [0, 0, -np.inf]])
    with pytest.warns(RuntimeWarning, match="dropped 3 of 5 points") as caught:
        x, found = xs.nn.voxelize(points, np.arange(5), voxel_size=1, return_inverse=True)
    assert caught[0].filename == __file__
    assert_equal(x, np.float32([1, 3]).reshape(1, 1, 1, 2, 1))
    assert_equal(found, [-1, 0, -1, 1, -1])


def test_points_outside_the_bounds_are_not_counted_with_those(device):
    points = np.float32([[np.nan, 0, 0], [0, 0, 0], [9, 0, 0]])
    with pytest.warns(RuntimeWarning, match="dropped 1 of 3 points"):
        assert xs.nn.voxelize(points, voxel_size=1, bounds=(0, 4)).nnz == 1


def test_no_points(device):
    nothing = np.zeros((0, 3), np.float32)
    x, found = xs.nn.voxelize(nothing, nothing, voxel_size=1, return_inverse=True)
    assert_canonical(x)
    assert (x.nnz, x.shape, found.shape) == (0, (1, 1, 1, 1, 3), (0,))
    assert xs.nn.voxelize(nothing, voxel_size=1, bounds=(0, 4)).shape == (1, 4, 4, 4, 1)


POINTS = np.float32([[0, 0, 0], [1, 2, 3]])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"points": np.zeros((2, 4), "float32")}, ValueError, r"\(2, 4\)"),
        ({"points": POINTS.astype("complex64")}, TypeError, "complex64"),
        ({"points": [POINTS] * 2, "features": POINTS}, ValueError, "batch of 2"),
        ({"features": np.zeros((3, 1), "float32")}, ValueError, r"\(3, 1\).* 2 points"),
        ({"voxel_size": 0}, ValueError, "positive, got 0"),
        ({"voxel_size": (1, 2)}, ValueError, r"\(1, 2\)"),
        ({"voxel_size": np.nan}, ValueError, "nan"),
        ({"voxel_size": 1e-9}, ValueError, "too many"),
        ({"voxel_size": 1e-60}, ValueError, "float32"),
        ({"bounds": ((0, 0, 0), (1, 0, 1))}, ValueError, "lower below upper"),
        ({"bounds": (0, 0, 0, 1, 1, 1)}, ValueError, r"\(lower, upper\)"),
        ({"reduce": "median"}, ValueError, "'median'"),
    ],
)
def test_bad_input_is_named(device, arguments, error, message):
    with pytest.raises(error, match=message):
        xs.nn.voxelize(**{"points": POINTS, "voxel_size": 1, **arguments})
