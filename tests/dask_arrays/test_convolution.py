"""Tiled convolution equals that of one process, which the conformance suite holds to dense."""

import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof

import xsparse as xs
import xsparse.dask as xd

from .scenes import assert_same, integers, occupied, scene


def seeds(count):
    return [pytest.param(n, marks=pytest.mark.extra if n > 1 else ()) for n in range(count)]


def network(nn, x, weights):
    x = nn.subm_conv3d(x, weights[0], activation="relu")
    x = nn.conv3d(x, weights[1], stride=2, padding=1)
    x = nn.subm_conv3d(x, weights[2], dilation=2)
    return nn.conv3d(x, weights[3], stride=(1, 2, 3), padding=(2, 0, 1))


@pytest.mark.parametrize("seed", seeds(40))
def test_any_geometry_and_tile(device, seed):
    rng = np.random.default_rng(seed)
    size, stride, dilation = rng.integers(1, [[5], [5], [4]], (3, 3))
    padding = rng.integers(0, 5, 3)
    least = np.maximum(dilation * (size - 1) + 1 - 2 * padding, 1)
    x = scene(rng, (2, *(least + rng.integers(0, 9, 3)).tolist()), rng.choice([1, 6, 30]), 4)
    groups = int(rng.choice([1, 2]))
    filters = integers(rng, *size, 4 // groups, 2), integers(rng, 2)
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    tiles = xd.tiled(x, rng.integers(1, [3, 9, 9, 9]))
    expected, found = xs.nn.conv3d(x, *filters, **options), xd.conv3d(tiles, *filters, **options)
    assert_same(found.compute(), expected)
    if x.nnz == 1:
        assert found.tiles == occupied(expected, found.tile_shape)


@pytest.mark.parametrize("seed", seeds(15))
def test_submanifold(device, seed):
    rng = np.random.default_rng(seed)
    x = scene(rng, (2, *rng.integers(1, 9, 3).tolist()), 60)
    filters = integers(rng, *rng.choice([1, 3, 5], 3), 2, 3), integers(rng, 3)
    dilation, tiles = rng.integers(1, 4, 3), xd.tiled(x, rng.integers(1, [3, 6, 6, 6]))
    found = xd.subm_conv3d(tiles, *filters, dilation=dilation)
    assert found.tiles == occupied(x, tiles.tile_shape)
    assert_same(found.compute(), xs.nn.subm_conv3d(x, *filters, dilation=dilation))


def test_chained_layers_on_workers(client, device):
    rng = np.random.default_rng(0)
    x, weights = scene(rng, (2, 6, 20, 23), 900), integers(rng, 4, 3, 3, 3, 2, 2)
    found = network(xd, xd.tiled(x, (1, 6, 11, 12)), weights)
    assert_same(found.compute(), network(xs.nn, x, weights))


def test_a_dask_array_gives_a_dask_array():
    rng = np.random.default_rng(0)
    x, weight = scene(rng, (1, 6, 9, 11), 40), integers(rng, 3, 3, 3, 2, 2)
    chunks = da.from_array(x, chunks=((1,), (1, 5), (4, 2, 3), (11,), (1, 1)))
    found = xd.conv3d(chunks, weight, stride=2, padding=1)
    assert isinstance(found, da.Array)
    assert_same(found.compute(), xs.nn.conv3d(x, weight, stride=2, padding=1))


def test_a_huge_grid_with_few_sites_has_a_small_graph():
    rng = np.random.default_rng(0)
    cells = np.c_[rng.integers(0, 10**5, (3, 20)), [[63, 64], [63, 64], [63, 64]]]
    x = xs.coo(np.r_[np.zeros((1, 22), int), cells], integers(rng, 22, 2), (1, *[10**5] * 3, 2))
    weights = integers(rng, 4, 3, 3, 3, 2, 2)
    found, expected = network(xd, xd.tiled(x, 64), weights), network(xs.nn, x, weights)
    assert len(found.__dask_graph__()) < 400
    assert_same(found.compute(), expected)
    assert xd.tiled(found).tiles == occupied(expected, found.tile_shape)


def test_only_halos_cross_between_tiles_and_no_rulebook_is_kept():
    x = xs.to_coo(xs.ones((1, 1, 64, 64, 1), dtype=xs.float32), 4)
    y = xd.subm_conv3d(xd.tiled(x, 32), np.ones((3, 3, 3, 1, 1), np.float32))
    graph = dict(y.__dask_graph__())
    halos = [key for key in graph if key[0].startswith("halo")]
    found = y.__dask_scheduler__(graph, [halos, y.__dask_keys__()])
    assert sorted(piece.nnz for piece in found[0]) == [1] * 4 + [32] * 8
    assert all(sizeof(tile) < tile.nbytes + 500 for tile in found[1])


@pytest.mark.parametrize("cells", [np.empty((4, 0), int), [[0], [1], [1], [1]]])
def test_no_output_sites(client, cells):
    x = xs.coo(cells, np.ones((np.shape(cells)[1], 1)), (1, 4, 4, 4, 1))
    found = xd.conv3d(xd.tiled(x, 2), np.ones((1, 1, 1, 1, 3)), stride=2).persist()
    assert found.tiles == []
    assert (found.compute().nnz, found.compute().shape) == (0, (1, 2, 2, 2, 3))
    assert found.values.compute().shape == (0, 3)


def test_mistakes_are_raised_before_any_task_runs():
    x = scene(np.random.default_rng(0), (1, 4, 4, 4), 5)
    tiles, weight = xd.tiled(x, 2), np.ones((2, 2, 2, 2, 1))
    with pytest.raises(TypeError, match=r"use xd\.tiled"):
        xd.conv3d(x, weight)
    with pytest.raises(ValueError, match="must be odd"):
        xd.subm_conv3d(tiles, weight)
    with pytest.raises(ValueError, match="stride"):
        xd.conv3d(tiles, weight, stride=0)
    with pytest.raises(ValueError, match="channels"):
        xd.conv3d(tiles, np.ones((2, 2, 2, 3, 1)))


def test_a_later_write_to_the_weights_does_not_reach_a_lazy_layer():
    x = xd.tiled(xs.coo([[0], [0], [0], [2]], [[2.0]], (1, 1, 1, 4, 1)), 2)
    weight, bias, stride = np.full((1, 1, 1, 1, 1), 3.0), xs.ones(1), [1, 1, 2]
    y = xd.conv3d(x, weight, bias, stride=stride)
    weight[...], bias[...], stride[:] = 0, 0, [1, 1, 1]
    assert xs.to_numpy(y.compute()).ravel().tolist() == [0, 7]
