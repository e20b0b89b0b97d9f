"""Clouds and boxes for the tests of `xs.spatial`, and answers for them from NumPy alone."""

import itertools

import numpy as np


def offsets_of(sizes):
    return np.cumulative_sum(np.array(sizes, np.int64), include_initial=True)


def uneven_cloud(rng, count, dims, dtype):
    """A lattice, on which distances tie, among equal points, a tight cluster and far outliers."""
    points = rng.integers(-4, 5, (count, dims)).astype(dtype)
    points[::3] = rng.normal(0, 3, points[::3].shape)
    points[1::5] = rng.normal(2, 1e-3, points[1::5].shape)
    points[2::7], points[3::101] = 1, rng.normal(0, 1e6, points[3::101].shape)
    return points


def squares_between(queries, points):
    """Every squared distance, rounded as the operations promise."""
    total = np.zeros((len(queries), len(points)), points.dtype)
    for axis in range(points.shape[1]):
        total += np.subtract.outer(queries[:, axis], points[:, axis]) ** 2
    return total


def _in_items(points, offsets, queries, query_offsets):
    """Do `squares_between`, with infinity between items."""
    squares = squares_between(queries, points)
    owners = (np.repeat(np.arange(len(o) - 1), np.diff(o)) for o in (query_offsets, offsets))
    squares[np.not_equal.outer(*owners)] = np.inf
    return squares


def nearest_of(points, offsets, queries, query_offsets, k):
    """Each query's least squared distances, and their rows."""
    squares = _in_items(points, offsets, queries, query_offsets)
    squares = np.pad(squares, [(0, 0), (0, k)], constant_values=np.inf)
    rows = np.argsort(squares, axis=1, stable=True)[:, :k]
    squares = np.take_along_axis(squares, rows, axis=1)
    return squares, np.where(squares < np.inf, rows, -1)


def within_of(points, offsets, queries, query_offsets, bound, limit):
    """The offsets, rows and squared distances of each query's first points under `bound`."""
    squares = _in_items(points, offsets, queries, query_offsets)
    is_kept = (squares < bound) & (np.cumsum(squares < bound, axis=1) <= limit)
    return offsets_of(is_kept.sum(axis=1)), is_kept.nonzero()[1].astype(np.int32), squares[is_kept]


def farthest_of(points, offsets, counts, starts):
    """Each item's picks, with `starts` counted within it."""
    picks = []
    for (first, stop), count, pick in zip(itertools.pairwise(offsets), counts, starts, strict=True):
        own, clearances = points[first:stop], np.full(stop - first, np.inf)
        for _ in range(count):
            picks.append(first + pick)
            clearances = np.minimum(clearances, squares_between(own[[pick]], own)[0])
            clearances[pick] = -1
            pick = clearances.argmax()
    return np.array(picks, np.int64)


def crowded_boxes(rng, count, dtype, spread=6):
    """Boxes of which many overlap. Some are equal, upright, flat, or turned by a right angle."""
    boxes = np.c_[
        rng.uniform(-spread, spread, (count, 2)),
        rng.uniform(-1, 1, count),
        rng.uniform(0.3, 4, (count, 3)),
        rng.uniform(-7, 7, count),
    ]
    boxes[1::4, :6], boxes[1::4, 6] = boxes[1::4, :6].round(), 0
    boxes[2::9], boxes[3::11, 6], boxes[4::13, 3] = boxes[:1], np.pi / 2, 0
    return boxes.astype(dtype)


def corners_of(box):
    """A box's outline from above, anticlockwise, as complex numbers."""
    x, y, _, length, width, _, heading = box.tolist()
    signs = (1, 1), (-1, 1), (-1, -1), (1, -1)
    turn = complex(np.cos(heading), np.sin(heading))
    return [complex(x, y) + turn * complex(i * length, j * width) / 2 for i, j in signs]


def _shared_area(outline, window):
    """Clip one outline by each edge of the other, as Sutherland and Hodgman do."""
    for start, stop in itertools.pairwise([*window, window[0]]):
        sides = [((p - start) * (stop - start).conjugate()).imag for p in outline]
        clipped = []
        for i, point in enumerate(outline):
            if (sides[i - 1] < 0) != (sides[i] < 0):
                share = sides[i] / (sides[i] - sides[i - 1])
                clipped.append(point + (outline[i - 1] - point) * share)
            clipped += [point] * (sides[i] >= 0)
        outline = clipped
    spokes = [point - window[0] for point in outline]
    return sum((spokes[i - 1].conjugate() * spoke).imag for i, spoke in enumerate(spokes)) / 2


def iou_of(boxes, others, has_height):
    """The IoU of every pair, in float64."""
    a, b = boxes.astype(np.float64)[:, None], others.astype(np.float64)[None]
    own, other = a[..., 3] * a[..., 4], b[..., 3] * b[..., 4]
    reach = (np.hypot(a[..., 3], a[..., 4]) + np.hypot(b[..., 3], b[..., 4])) / 2
    may_meet = (np.linalg.norm((a - b)[..., :2], axis=-1) < reach) & (own * other > 0)
    outlines, windows = ([corners_of(box) for box in each] for each in (boxes, others))
    shared = np.zeros(may_meet.shape)
    shared[may_meet] = [_shared_area(outlines[i], windows[j]) for i, j in np.argwhere(may_meet)]
    if has_height:
        top = np.minimum(a[..., 2] + a[..., 5] / 2, b[..., 2] + b[..., 5] / 2)
        bottom = np.maximum(a[..., 2] - a[..., 5] / 2, b[..., 2] - b[..., 5] / 2)
        shared, own, other = shared * (top - bottom).clip(0), own * a[..., 5], other * b[..., 5]
    return np.divide(shared, own + other - shared, out=np.zeros_like(shared), where=shared > 0)


def unsuppressed_of(boxes, offsets, threshold):
    """Which boxes greedy suppression keeps, going through each item in order."""
    is_kept = np.ones(len(boxes), bool)
    for first, stop in itertools.pairwise(offsets):
        is_over = np.triu(iou_of(boxes[first:stop], boxes[first:stop], False) > threshold, 1)
        for row, later in enumerate(is_over, first):
            is_kept[first:stop] &= ~(later & is_kept[row])
    return is_kept


def enclosing_of(points, offsets, boxes, box_offsets):
    """The first box of its item that holds each point."""
    found, points = np.full(len(points), -1), points.astype(np.float64)
    for row, box in reversed(list(enumerate(boxes.astype(np.float64)))):
        first, stop = offsets[box_offsets.searchsorted(row, "right") - 1 :][:2]
        x, y, z = (points[first:stop] - box[:3]).T
        turned = (x + 1j * y) * np.exp(-1j * box[6])
        found[first:stop][(abs(np.c_[turned.real, turned.imag, z]) <= box[3:6] / 2).all(1)] = row
    return found
