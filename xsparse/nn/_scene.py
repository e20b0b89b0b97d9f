"""A generated street, as a spinning 64-beam LiDAR on a car's roof would see it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from array_api.extend import HostArray

_GROUND = -1.73
_RANGE = 80.0
_BEAMS = np.radians(np.linspace(2.0, -24.8, 64))


class Scene(NamedTuple):
    """A scan: float32 x, y, z in metres, a column of reflectance, and which points are ground."""

    points: NDArray[np.float32]
    features: NDArray[np.float32]
    is_ground: NDArray[np.bool]


class _Box(NamedTuple):
    centre: tuple[float, float]
    footprint: tuple[float, float]
    heights: tuple[float, float]
    reflectance: float
    roughness: float = 0.0


_CROWN = _Box((0, 0), footprint=(2.8, 2.8), heights=(1.9, 5.5), reflectance=0.45, roughness=0.5)
_PERSON = _Box((0, 0), footprint=(0.4, 0.5), heights=(0, 1.75), reflectance=0.3, roughness=0.05)


def street_scene(seed: int = 0, steps: int = 1900) -> Scene:
    """Cast 64 beams at each of `steps` headings into a street that `seed` lays out.

    Parameters
    ----------
    seed
        The same one gives the same scan.
    steps
        How many headings make one turn. Each gives at most 64 points.

    Returns
    -------
    points, features, is_ground
        numpy.ndarray: float32 ``(n, 3)`` in metres, float32 ``(n, 1)`` reflectance, and ``(n,)``
        booleans.

    Examples
    --------
    >>> scene = xs.nn.street_scene(steps=100)
    >>> xs.nn.voxelize(scene.points, scene.features, voxel_size=0.2).shape[-1]
    1
    """
    rng = np.random.default_rng(seed)
    headings = np.linspace(-np.pi, np.pi, steps, endpoint=False) + 1e-4
    level = np.cos(_BEAMS)[:, None]
    x, y, z = level * np.cos(headings), level * np.sin(headings), np.sin(_BEAMS)[:, None]
    rays = np.stack(np.broadcast_arrays(x, y, z))
    distance = np.where(rays[2] < 0, _GROUND / rays[2], np.inf)
    is_ground = np.ones(distance.shape, bool)
    reflectance = np.full(distance.shape, 0.2)
    for box in _street(rng):
        columns, reach = _cast(rays, headings, box)
        reach += rng.exponential(box.roughness, reach.shape)
        beam, column = np.nonzero(reach < distance[:, columns])
        hit = beam, columns[column]
        distance[hit] = reach[beam, column]
        reflectance[hit], is_ground[hit] = box.reflectance, False

    seen = distance < _RANGE
    measured = distance[seen] + rng.normal(0, 0.015, seen.sum())
    returned = np.clip(reflectance[seen] + rng.normal(0, 0.03, seen.sum()), 0, 1)
    points = np.ascontiguousarray((rays[:, seen] * measured).T, np.float32)
    return Scene(points, returned.astype(np.float32)[:, None], is_ground[seen])


def _cast(rays: HostArray, headings: HostArray, box: _Box) -> tuple[HostArray, HostArray]:
    """Return the headings that face a box, and each beam's distance to it there."""
    half = np.divide(box.footprint, 2)
    corners = np.c_[[box.centre - half, box.centre + half], np.add(box.heights, _GROUND)]

    def slabs(directions: HostArray) -> HostArray:
        crossings = corners[:, : len(directions), None, None] / directions
        enter, leave = crossings.min(axis=0).max(axis=0), crossings.max(axis=0).min(axis=0)
        return np.where((enter > 0) & (enter < leave), enter, np.inf)

    columns = np.flatnonzero(np.isfinite(slabs(np.array([[np.cos(headings)], [np.sin(headings)]]))))
    return columns, slabs(rays[:, :, columns])


def _street(rng: np.random.Generator) -> Iterator[_Box]:
    for side in (-1, 1):
        x = -75.0
        while x < 75:
            length, depth = rng.uniform(9, 22), rng.uniform(8, 14)
            centre = x + length / 2, side * (rng.uniform(11, 15) + depth / 2)
            yield _Box(centre, (length, depth), (0, rng.uniform(5, 15)), rng.uniform(0.25, 0.5))
            x += length + rng.choice([0, 0, 4, 11])
        for x in np.arange(-45, 45, 6.5) + rng.uniform(-0.8, 0.8, 14):
            if rng.random() < 0.55:
                y, paint = side * rng.uniform(4.6, 5.2), rng.uniform(0.1, 0.9)
                yield _Box((x, y), footprint=(4.3, 1.8), heights=(0.25, 0.9), reflectance=paint)
                yield _Box(
                    (x - 0.2, y), footprint=(2.3, 1.6), heights=(0.9, 1.45), reflectance=0.08
                )
        for x in np.arange(-54, 54, 12.0) + rng.uniform(-2, 2, 9):
            yield _Box((x, side * 7.6), footprint=(0.3, 0.3), heights=(0, 4), reflectance=0.35)
            if rng.random() < 0.6:
                yield _CROWN._replace(centre=(x, side * 7.6))
        for x in rng.uniform(-30, 30, 5):
            yield _PERSON._replace(centre=(x, side * rng.uniform(8, 10)))
    for x in (rng.uniform(9, 30), rng.uniform(-30, -9)):
        yield _Box((x, np.sign(x) * 1.9), footprint=(5.2, 2.0), heights=(0.3, 2.1), reflectance=0.7)
