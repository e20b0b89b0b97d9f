"""Neighbours, sampling and rotated boxes. Every call builds its own index."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

import xsparse as xs
from array_api.extend import HostArray

from .costs import Cost
from .data import Data
from .libraries import Later
from .machine import threads, timings
from .workload import Calls, PeerObject, Workload

_K, _RADIUS, _PICKS, _BOXES, _THRESHOLD = 16, 0.2, 4096, 4096, 0.7
_ITEMS = 8


def _items(points: HostArray, offsets: list[int]) -> Iterator[HostArray]:
    return (points[start:stop] for start, stop in itertools.pairwise(offsets))


def _napf_nearest(napf: PeerObject, points: HostArray, offsets: list[int]) -> Later:
    found = [
        napf.KDT(own, nthread=threads()).knn_search(own, _K, threads())
        for own in _items(points, offsets)
    ]
    return Later(lambda: np.sqrt(np.concat([squares for squares, _ in found])))


def _tree_nearest(tree: PeerObject, points: HostArray, offsets: list[int], **options: int) -> Later:
    found = [tree(own).query(own, _K, **options) for own in _items(points, offsets)]
    return Later(lambda: np.concat([distances for distances, _ in found]))


def _napf_within(napf: PeerObject, points: HostArray, offsets: list[int]) -> Later:
    found = [
        napf.KDT(own, nthread=threads()).radius_search(own, _RADIUS**2, False, threads())
        for own in _items(points, offsets)
    ]
    counts = (len(row) for rows, _ in found for row in rows)
    return Later(lambda: np.fromiter(counts, np.int64).cumsum().astype(float))


def _within(xs: PeerObject, points: xs.Array, offsets: list[int]) -> Later:
    found = xs.spatial.radius(points, r=_RADIUS, offsets=offsets)
    # As floats, since a pair at the radius may round either way.
    return Later(lambda: xs.to_numpy(found.indptr)[1:].astype(float), found)


def _reach(points: HostArray, picks: HostArray) -> list[float]:
    """Give some picks' distances from the earlier ones, over the greatest that any point has.

    fpsample counts `start_idx` in its tree's order, so its picks are not ours. Both must give ones.
    """
    gaps = {place: cKDTree(points[picks[:place]]).query(points)[0] for place in (1, 64, _PICKS - 1)}
    return [each[picks[place]] / each.max() for place, each in gaps.items()]


def _reaches(points: HostArray, offsets: list[int], picks: Iterable[HostArray]) -> HostArray:
    return np.array(list(map(_reach, _items(points, offsets), picks)))


def _sample(xs: PeerObject, points: xs.Array, offsets: list[int]) -> Later:
    picks = xs.spatial.farthest_points(points, _PICKS, offsets=offsets)

    def reaches() -> HostArray:
        own = xs.to_numpy(picks).reshape(-1, _PICKS) - np.array(offsets[:-1])[:, None]
        return _reaches(xs.to_numpy(points), offsets, own)

    return Later(reaches, picks)


def _fpsample(fpsample: PeerObject, points: HostArray, offsets: list[int], height: int) -> Later:
    picks = [
        fpsample.bucket_fps_kdline_sampling(own, _PICKS, height, start_idx=0)
        for own in _items(points, offsets)
    ]
    return Later(partial(_reaches, points, offsets, picks))


def _mmcv_nms(mmcv: PeerObject, boxes: PeerObject, scores: PeerObject) -> PeerObject:
    return mmcv.nms_rotated(boxes[:, [0, 1, 3, 4, 6]], scores, _THRESHOLD)[1]


def _nearest(xs: PeerObject, points: xs.Array, offsets: list[int]) -> Later:
    found = xs.spatial.knn(points, k=_K, offsets=offsets)
    return Later(lambda: found[0], found)


_NEAREST: Calls = {
    "xsparse": _nearest,
    "napf": _napf_nearest,
    "pykdtree": lambda pykdtree, *given: _tree_nearest(pykdtree.KDTree, *given),
    "scipy cKDTree": lambda _, *given: _tree_nearest(cKDTree, *given, workers=threads()),
}
_WITHIN: Calls = {"xsparse": _within, "napf": _napf_within}
_FARTHEST: Calls = {
    "xsparse": _sample,
    **{f"fpsample h={height}": partial(_fpsample, height=height) for height in (5, 7, 9)},
}
_SUPPRESSED: Calls = {
    "xsparse": lambda xs, boxes, scores: xs.spatial.nms(boxes, scores, _THRESHOLD),
    "mmcv": _mmcv_nms,
}


def workloads(data: Data) -> Iterator[Workload]:
    """Yield the rows of `xs.spatial`."""
    clouds = {data.source(kind): partial(_scan, data, kind) for kind in ("outdoor", "room")}
    for name, make in {**clouds, f"a batch of {_ITEMS}": partial(_batch, data)}.items():
        yield Workload(f"knn, {_K} of every point, {name}", make, _NEAREST, 2)
        yield Workload(f"radius, {_RADIUS} m, {name}", make, _WITHIN, 2)
        label = f"farthest_points, {_PICKS:,}, {name}"
        yield Workload(label, make, _FARTHEST, 1, xpu_target=0.3)
    for objects in 40, _BOXES:
        label = f"nms, {_BOXES:,} boxes around {objects:,} objects"
        yield Workload(label, partial(_detections, objects), _SUPPRESSED, 10, xpu_target=5)


def costs(data: Data, devices: list[xs.Device]) -> Iterator[Cost]:
    """Yield how the time grows with the points, on a scan and on a cloud that is far less even."""
    calls: dict[str, Callable[[xs.Array, int], object]] = {
        "knn": lambda points, _: xs.spatial.knn(points, k=_K),
        # A scan is a surface, so this radius holds as many points at either density.
        "radius": lambda points, times: xs.spatial.radius(points, r=0.1 / times**0.5, limit=64),
        "farthest_points": lambda points, _: xs.spatial.farthest_points(points, _PICKS),
    }
    for device, name, kind in itertools.product(devices, calls, ("a scan", "uneven")):
        grown = partial(_growth, calls[name], data, kind == "uneven", device)
        yield Cost(f"growth: {name}, 10 times the points, {kind}, {device}", "x", 15, grown)


def _scan(data: Data, kind: str) -> tuple[HostArray, list[int]]:
    points = np.ascontiguousarray(data.scan(kind))
    return points, [0, len(points)]


def _batch(data: Data) -> tuple[HostArray, list[int]]:
    """Thin out both scans by different factors."""
    items = [data.scan(kind)[::step] for step in (2, 3, 4, 6) for kind in ("outdoor", "room")]
    return np.concat(items), [0, *itertools.accumulate(map(len, items))]


def _detections(objects: int) -> tuple[HostArray, HostArray]:
    """Scatter a detector's guesses around cars in a square of 100 m."""
    rng = np.random.default_rng(0)
    cars = rng.uniform([-50, -50, -1, 3.5, 1.6, 1.4, -3], [50, 50, 1, 5, 2, 2, 3], (objects, 7))
    boxes = cars[rng.integers(0, objects, _BOXES)] + rng.normal(0, 0.15, (_BOXES, 7))
    return boxes.astype(np.float32), rng.permutation(_BOXES).astype(np.float32)


def _growth(
    call: Callable[[xs.Array, int], object], data: Data, is_uneven: bool, device: xs.Device
) -> float:
    def seconds(times: int) -> float:
        rng, points = np.random.default_rng(0), np.tile(data.scan("outdoor"), (times, 1))
        points[:, :2] += rng.normal(0, 0.05, (len(points), 2))
        if is_uneven:  # A tenth are equal, a tenth in a millimetre, and a few very far.
            points[::10], points[1::10] = points[0], points[1::10] / 1e5
            points[2::1000] *= 1e7
        placed = xs.asarray(points, device=device)
        return statistics.median(timings(lambda: call(placed, times), device, 4)[1:])

    return seconds(10) / seconds(1)
