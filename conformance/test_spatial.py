"""`xs.spatial` on hard clouds and boxes, and its errors, with answers from NumPy or arithmetic."""

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_canonical, assert_equal
from .geometry import (
    crowded_boxes,
    enclosing_of,
    farthest_of,
    iou_of,
    nearest_of,
    offsets_of,
    squares_between,
    uneven_cloud,
    unsuppressed_of,
    within_of,
)
from .inputs import supported, views

CUBE = [0, 0, 0, 2, 2, 2, 0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_rows(found, shape, offsets, indices, distances):
    assert (found.format, found.shape) == ("csr", shape)
    assert_canonical(found)
    assert_equal(found.indptr, offsets)
    assert_equal(found.indices, indices)
    assert_equal(found.values, distances)


def test_a_batch_in_any_layout(device, rng):
    points, queries = uneven_cloud(rng, 500, 3, "f4"), uneven_cloud(rng, 90, 3, "f4")
    offsets, query_offsets = offsets_of([200, 0, 3, 297]), offsets_of([40, 5, 45, 0])
    batch = {"offsets": xs.asarray(offsets, dtype=xs.int32), "query_offsets": list(query_offsets)}
    squares, rows = nearest_of(points, offsets, queries, query_offsets, 5)
    *near, near_squares = within_of(points, offsets, queries, query_offsets, 4, 9)
    counts, starts = [30, 0, 3, 11], [199, 0, 1, 0]
    for given in views(points):
        distances, indices = xs.spatial.knn(given, queries, k=5, **batch)
        assert_equal(distances, np.sqrt(squares))
        assert_equal(indices, rows)
        found = xs.spatial.radius(given, queries, r=2, limit=9, **batch)
        assert_rows(found, (90, 500), *near, np.sqrt(near_squares))
        picks = xs.spatial.farthest_points(given, counts, start=starts, offsets=offsets)
        assert_equal(picks, farthest_of(points, offsets, counts, starts))


@pytest.mark.extra
def test_a_radius_holds_exactly_the_distances_that_are_under_it(device, rng):
    for dtype in supported(["float32", "float64"], device):
        points = (rng.integers(0, 12, (300, 2)) / 10).astype(dtype)
        distances = np.sqrt(squares_between(points, points))
        for r in 0, 0.1, 0.5, 0.7, distances[0, 1], np.inf:
            is_near = distances < r
            expected = offsets_of(is_near.sum(1)), is_near.nonzero()[1].astype("i4")
            assert_rows(xs.spatial.radius(points, r=r), (300, 300), *expected, distances[is_near])


@pytest.mark.extra
def test_equal_points_are_taken_in_order_without_comparing_them_all(device):
    points = xs.ones((400_000, 3), dtype=xs.float32)
    assert_equal(xs.spatial.knn(points, k=3)[1], np.tile([0, 1, 2], (400_000, 1)))
    assert_equal(xs.spatial.radius(points, r=1, limit=2).indices, np.int32([0, 1] * 400_000))
    assert_equal(xs.spatial.farthest_points(points, 5000, start=2), np.r_[2, 0, 1, 3:5000])
    with pytest.raises(MemoryError, match="640,000,000,000 bytes"):
        xs.spatial.radius(points, r=1)


@pytest.mark.parametrize(("scale", "far"), [(1, 2.0**90), (2.0**70, 0), (2.0**-100, 0)])
@pytest.mark.extra
def test_distances_whose_squares_leave_float32(device, rng, scale, far):
    exact = rng.integers(-9, 10, (200, 2)) * float(scale)
    exact[:2] += [[far, 0], [0, -2 * far]]
    points, offsets = exact.astype("f4"), np.array([0, 200])
    exact = points.astype("f8")
    squares, rows = nearest_of(exact, offsets, exact[2:], offsets - [0, 2], 200)
    distances, indices = xs.spatial.knn(points, points[2:], k=200)
    assert_equal(distances, np.sqrt(squares).astype("f4"), rtol=2e-7)
    assert_equal(indices, rows)
    assert xs.spatial.radius(points, points[2:], r=5 * scale).nnz == (squares < 25 * scale**2).sum()
    assert_equal(
        xs.spatial.farthest_points(points, 9, start=5), farthest_of(exact, offsets, [9], [5])
    )


@pytest.mark.extra
def test_float64_is_scaled_too_and_refused_where_that_would_lose_distances(device):
    dtype, far, too_far = ("f8", 1e200, 1e300) if device.has_float64 else ("f4", 1e25, 1e35)
    distances, _ = xs.spatial.knn(np.array([[0], [far], [1e-3]], dtype), k=3)
    assert_equal(distances[0, :], np.array([0, 1e-3, far], dtype), rtol=1e-7)
    with pytest.raises(ValueError, match=r"points\[1\] is beyond"):
        xs.spatial.knn(np.array([[0], [too_far]], dtype), k=1)


@pytest.mark.extra
def test_other_dtypes_are_converted(device):
    widest = supported(["float64", "float32"], device)[0]
    for given, dtype in ("float16", "float32"), ("uint8", "float32"), ("int64", widest):
        distances, _ = xs.spatial.knn(np.array([[0, 0], [150, 200]], given), k=2)
        assert_equal(distances, np.array([[0, 250]] * 2, dtype))


def test_nothing_to_search(device):
    none, some = xs.zeros((0, 3), dtype=xs.float32), xs.zeros((2, 3), dtype=xs.float32)
    assert_equal(xs.spatial.knn(none, some, k=2)[1], np.full((2, 2), -1))
    assert_equal(xs.spatial.knn(some, none, k=2)[0], np.zeros((0, 2), "f4"))
    assert_equal(xs.spatial.radius(none, some, r=1), np.zeros((2, 0), "f4"))
    assert_equal(xs.spatial.farthest_points(none, 0), np.zeros(0, int))
    assert_equal(xs.spatial.nms(np.zeros((0, 7), "f4"), [], 0.5), np.zeros(0, int))
    assert_equal(xs.spatial.points_in_boxes(some, np.zeros((0, 7), "f4")), np.full(2, -1))
    assert xs.spatial.box_iou(np.zeros((0, 7), "f4"), [CUBE]).shape == (0, 1)


@pytest.mark.every_mode
@pytest.mark.parametrize("origin", [0, 2**20])
@pytest.mark.extra
def test_boxes_that_are_equal_touch_nest_or_are_flat(device, rng, origin):
    known = [
        (CUBE, 1, 1),
        ([0, 0, 0, 2, 2, 2, np.pi / 2], 1, 1),
        ([0, 0, 0, 2, 2, 2, np.pi / 4], 0.5**0.5, 0.5**0.5),
        ([2, 0, 0, 2, 2, 2, 0], 0, 0),
        ([2, 2, 0, 2, 2, 2, 0], 0, 0),
        ([0, 0, 2, 2, 2, 2, 0], 0, 1),
        ([0.5, 0, 0, 1, 2, 1, 0], 1 / 4, 1 / 2),
        ([0, 0.25, 0, 0.5, 0.5, 2, 1], 1 / 16, 1 / 16),
        ([0, 0, 0, 0, 2, 2, 0.3], 0, 0),
        ([0, 0, 0, 2, 2, 0, 0], 0, 1),
        ([0] * 7, 0, 0),
        ([1e30, 0, 0, 2, 2, 2, 1], 0, 0),
    ]
    boxes, volumes, areas = (np.float32(each) for each in zip(*known, strict=True))
    crowd = crowded_boxes(rng, 60, "f4")
    boxes[:, :3] += origin
    crowd[:, :3] -= origin
    for mode, expected in ("3d", volumes), ("bev", areas):
        assert_equal(xs.spatial.box_iou(boxes[:1], boxes, mode=mode)[0, :], expected, rtol=1e-6)
        assert_equal(xs.spatial.box_iou(boxes, boxes[:1], mode=mode)[:, 0], expected, rtol=1e-6)
        found = xs.spatial.box_iou(crowd, crowd, mode=mode)
        assert_equal(found, iou_of(crowd, crowd, mode == "3d").astype("f4"), atol=2e-6)
        assert_equal(xs.linalg.diagonal(found), np.float32(crowd[:, 3:6].all(1)))


@pytest.mark.every_mode
@pytest.mark.extra
def test_only_an_overlap_above_the_threshold_suppresses(device):
    boxes = np.float32([CUBE, [2, 0, 0, 2, 2, 2, 0], [0.5, 0, 9, 1, 2, 2, 0], CUBE])
    for threshold, kept in (0, [0, 1]), (0.5, [0, 1, 2]), (1, [0, 1, 2, 3]):
        assert_equal(xs.spatial.nms(boxes, [1, 1, 1, 1], threshold), np.array(kept))


def test_boxes_in_a_batch(device, rng):
    boxes, scores = crowded_boxes(rng, 150, "f4"), rng.integers(0, 9, 150).astype("f4")
    offsets, scores[:2] = offsets_of([70, 0, 80]), [-np.inf, np.inf]
    order = np.lexsort([-scores, np.arange(150) >= 70])
    kept = order[unsuppressed_of(boxes[order], offsets, 0.123)]
    assert_equal(xs.spatial.nms(boxes, scores, 0.123, offsets=offsets), kept)
    points, own = rng.normal(0, 3, (900, 3)).astype("f4"), offsets_of([300, 100, 500])
    found = xs.spatial.points_in_boxes(points, boxes, offsets=own, box_offsets=offsets)
    assert_equal(found, enclosing_of(points, own, boxes, offsets))


def test_bad_input_is_named(device):
    s, points, boxes = xs.spatial, np.zeros((4, 3), "f4"), np.float32([CUBE] * 3)

    def spoilt(rows, column, value):
        rows = rows.copy()
        rows[2:, column] = value
        return rows

    for message, call in {
        r"points\[2\] is not finite": lambda: s.knn(spoilt(points, 1, np.nan), k=1),
        r"queries\[2\] is not finite": lambda: s.radius(points, spoilt(points, 0, -np.inf), r=1),
        r"points\[2\] .*inf": lambda: s.farthest_points(spoilt(points, 2, np.inf), 1),
        r"points\[2\] .*nan": lambda: s.points_in_boxes(spoilt(points, 2, np.nan), boxes),
        r"b\[2\] is not finite": lambda: s.box_iou(boxes, spoilt(boxes, 6, np.nan)),
        r"boxes\[2\] has a negative size": lambda: s.nms(spoilt(boxes, 4, -1), [1, 2, 3], 0.5),
        r"a\[2\] has a size over": lambda: s.box_iou(spoilt(boxes, 4, 1e20), boxes),
        r"scores\[1\] is NaN": lambda: s.nms(boxes, [1, np.nan, 3], 0.5),
        r"scores must have shape \(3,\)": lambda: s.nms(boxes, [1, 2], 0.5),
        r"shape \(n, d\), got \(3,\)": lambda: s.knn(points[0], k=1),
        r"got \(4, 0\)": lambda: s.knn(points[:, :0], k=1),
        r"queries must have shape \(n, 3\)": lambda: s.knn(points, points[:, :2], k=1),
        r"a must have shape \(n, 7\)": lambda: s.box_iou(boxes[:, :5], boxes),
        r"points must have shape \(n, 3\)": lambda: s.points_in_boxes(boxes, boxes),
        "offsets must start at 0": lambda: s.knn(points, k=1, offsets=[2, 4]),
        r"offsets\[2\] is 2, after 3": lambda: s.radius(points, r=1, offsets=[0, 3, 2, 4]),
        "end at the number of rows, 4, got 9": lambda: s.farthest_points(points, 1, offsets=[0, 9]),
        r"offsets must have shape \(items \+ 1,\)": lambda: s.knn(points, k=1, offsets=[]),
        "they have 2 and 1": lambda: s.knn(points, points, k=1, offsets=[0, 1, 4]),
        "without queries": lambda: s.knn(points, k=1, query_offsets=[0, 4]),
        "k must be at least 1": lambda: s.knn(points, k=0),
        "limit must be at least 1": lambda: s.radius(points, r=1, limit=-1),
        "r must be zero or more, got nan": lambda: s.radius(points, r=np.nan),
        "threshold must be zero or more": lambda: s.nms(boxes, [1, 2, 3], -0.1),
        "count is 2, but item 0 has 1": lambda: s.farthest_points(points, 2, offsets=[0, 1, 4]),
        "start is 4, but the cloud has 4": lambda: s.farthest_points(points, 1, start=4),
        "one for each of 1 items": lambda: s.farthest_points(points, [1, 1]),
        "mode must be one of": lambda: s.box_iou(boxes, boxes, mode="2d"),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    for message, call in {
        "k must be an integer": lambda: s.knn(points, k=1.5),
        "r must be a real number": lambda: s.radius(points, r="1"),
        "offsets must hold integers": lambda: s.knn(points, k=1, offsets=[0.0, 4.0]),
        "points must hold real numbers": lambda: s.knn(points * 1j, k=1),
        "points must be dense": lambda: s.knn(xs.to_coo(xs.asarray(points)), k=1),
    }.items():
        with pytest.raises(TypeError, match=message):
            call()
    many = np.tile(boxes, (200_000, 1))
    for call in lambda: s.knn(points, k=2**50), lambda: s.box_iou(many, many):
        with pytest.raises(MemoryError, match=r"cannot allocate [\d,]+ bytes"):
            call()
