"""Searches and samples that are cut into several launches, as large ones are."""

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal
from conformance.geometry import (
    crowded_boxes,
    enclosing_of,
    farthest_of,
    nearest_of,
    offsets_of,
    uneven_cloud,
    within_of,
)

OFFSETS = offsets_of([70, 0, 40])
POINTS = uneven_cloud(np.random.default_rng(0), 110, 3, "f4")


@pytest.fixture(params=["chunks", "groups"], autouse=True)
def _short_launches(request, xpu, monkeypatch):
    for name, value in {
        "neighbours._MAX_PACKETS": 3,
        "neighbours._SLOTS": 2,
        "sampling._MAX_PICKS": 3,
        "boxes._MAX_PAIRS": 500,
    }.items():
        monkeypatch.setattr(f"xsparse.backends.xpu.ops.{name}", value)
    with xs.default_device(xpu), xpu._backend.forcing(request.param):
        yield


def test_searches():
    sides = POINTS, OFFSETS, POINTS, OFFSETS
    assert_equal(xs.spatial.knn(POINTS, k=5, offsets=OFFSETS)[1], nearest_of(*sides, 5)[1])
    for limit in 5, 110:
        found = xs.spatial.radius(POINTS, r=2, limit=limit, offsets=OFFSETS)
        assert_equal(found.indices, within_of(*sides, 4, limit)[1])


def test_samples():
    found = xs.spatial.farthest_points(POINTS, [11, 0, 4], start=1, offsets=OFFSETS)
    assert_equal(found, farthest_of(POINTS, OFFSETS, [11, 0, 4], [1] * 3))


def test_points_in_boxes():
    boxes, own = crowded_boxes(np.random.default_rng(0), 30, "f4", 3), offsets_of([20, 0, 10])
    found = xs.spatial.points_in_boxes(POINTS, boxes, offsets=OFFSETS, box_offsets=own)
    assert_equal(found, enclosing_of(POINTS, OFFSETS, boxes, own))
