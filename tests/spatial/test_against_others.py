"""`xs.spatial` beside SciPy's k-d tree and Shapely's polygons, on whole scans."""

import numpy as np
import pytest
import shapely
from scipy.spatial import cKDTree

import xsparse as xs
from conformance.checks import assert_equal
from conformance.geometry import corners_of, crowded_boxes, farthest_of

REAL = "kitti_000000.bin", "room_scan1.pcd"


@pytest.fixture(
    params=["generated", *(pytest.param(name, marks=pytest.mark.exhaustive) for name in REAL)]
)
def scan(request):
    """A scan with far outliers and thousands of equal points."""
    if request.param == "generated":
        points = xs.nn.street_scene(steps=400).points
    else:
        path = next(request.getfixturevalue("data_folder").rglob(request.param))
        points = xs.io.read_points(path)[0].astype(np.float32)
    points[::9], points[5:8] = points[0], np.diag([1e5, -1e9, 1e15])
    return points


@pytest.mark.extra
def test_neighbours_are_those_of_a_kd_tree(device, scan):
    tree, queries = cKDTree(scan), scan[::37] + np.float32(0.01)
    distances, indices = xs.spatial.knn(scan, k=16)
    assert_equal(distances[::37, :], tree.query(scan[::37], 16)[0].astype("f4"), rtol=1e-6)
    assert_equal(
        distances, np.linalg.norm(scan[xs.to_numpy(indices)] - scan[:, None], axis=2), rtol=1e-6
    )

    near = xs.to_scipy(xs.spatial.radius(scan, queries, r=0.1))
    surely, possibly = (tree.query_ball_point(queries, 0.1 + by) for by in (-1e-7, 1e-7))
    for row, least, most in zip(
        np.split(near.indices, near.indptr[1:-1]), surely, possibly, strict=True
    ):
        assert set(least) <= set(row.tolist()) <= set(most)


@pytest.mark.extra
def test_samples_are_those_of_brute_force(device, scan):
    expected = farthest_of(scan, [0, len(scan)], [150], [0])
    assert_equal(xs.spatial.farthest_points(scan, 150), expected)


@pytest.mark.extra
def test_many_dimensions(device):
    points = np.random.default_rng(0).normal(size=(1500, 40)).astype("f4")
    distances, _ = xs.spatial.knn(points, points[:100] / 2, k=20)
    assert_equal(distances, cKDTree(points).query(points[:100] / 2, 20)[0].astype("f4"), rtol=1e-6)


@pytest.mark.extra
def test_overlaps_are_shapelys(device):
    boxes = crowded_boxes(np.random.default_rng(0), 120, "f4")
    boxes[::5, 3:5] *= 20, 0.05
    boxes[1::5] = boxes[::5] + np.float32([0, 0, 0, 0, 0, 0, 1e-4])
    outlines = shapely.polygons(np.array([corners_of(box) for box in boxes])[..., None].view(float))
    shared, areas = (
        shapely.area(shapely.intersection(outlines[:, None], outlines)),
        shapely.area(outlines),
    )
    expected = shared / (areas[:, None] + areas - shared).clip(1e-9)
    assert_equal(xs.spatial.box_iou(boxes, boxes, mode="bev"), expected.astype("f4"), atol=1e-4)
