"""What makes a search fast, which no result shows: the tree's leaves, and bounded launches."""

import itertools

import numpy as np
import pytest

import xsparse as xs
from conformance.geometry import offsets_of, uneven_cloud


def leaf_rows(device, points, offsets):
    backend = device._backend
    if device.kind == "cpu":
        from xsparse.backends.cpu._box_trees import pack
        from xsparse.backends.cpu._jit import Split

        return pack(Split(budget=2**12), points, offsets).rows
    from xsparse.backends.xpu.ops._box_trees import box_tree

    tree = box_tree(backend._launchers[backend.mode], xs.asarray(points)._data, offsets)
    return backend.to_host(tree.rows)


@pytest.mark.every_mode
@pytest.mark.parametrize("dims", [1, 3, 6])
def test_each_node_is_split_along_its_widest_axis(device, dims):
    offsets = offsets_of([3000, 0, 17, 512, 1])
    points = uneven_cloud(np.random.default_rng(0), offsets[-1], dims, "f4")
    rows = leaf_rows(device, points, offsets)
    rows = rows[rows >= 0]
    for first, stop in itertools.pairwise(offsets):
        assert sorted(rows[first:stop]) == list(range(first, stop))
        for half in 16 << np.arange(8):
            for start in range(first, stop - half, 2 * half):
                node = points[rows[start : min(start + 2 * half, stop)]]
                along = node[:, np.ptp(node, axis=0).argmax()]
                assert along[:half].max() <= along[half:].min()


def test_sampling_takes_few_launches_and_waits_only_for_its_check(xpu):
    points = xs.ones((20_000, 3), device=xpu)
    with xs.profile() as calls:
        xs.spatial.farthest_points(points, 10_000)
    assert (calls[0].steps.count("spirv:pick_farthest"), calls[0].waits) == (3, 1)
