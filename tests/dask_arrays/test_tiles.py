"""Making tiled arrays, mapping over them, and turning them back."""

import operator

import dask
import dask.array as da
import numpy as np
import pytest

import xsparse as xs
import xsparse.dask as xd

from .scenes import assert_same, occupied, scene


def test_every_source_gives_exactly_the_occupied_tiles(device):
    x = scene(np.random.default_rng(0), (17, 23), 25)
    for source in (x, xd.tiled(x, 7), da.from_array(x, chunks=((2, 15), (9, 1, 13), (1, 1)))):
        tiles = xd.tiled(source, (4, 5))
        assert tiles.tiles == occupied(x, (4, 5))
        assert_same(tiles.compute(), x)
        assert_same(tiles.to_dask_array().compute(), x)


def test_csr_and_a_fill_value():
    x = xs.random_sparse((9, 9), 0.2, format="csr", seed=0) + 1
    for source in (x, da.from_array(x, chunks=4)):
        assert_same(xd.tiled(source, 3).compute(), xs.to_coo(x))


def test_map_unites_the_tiles_of_its_operands():
    rng = np.random.default_rng(0)
    a, b = scene(rng, (20, 20), 9), scene(rng, (20, 20), 9)
    found = xd.tiled(a, 4).map(xs.subtract, xd.tiled(b, 4))
    assert_same(found.compute(), a - b)
    total, rows = dask.compute(found.values.sum(axis=0), found.values)
    np.testing.assert_array_equal(total, (xs.to_numpy(a) - xs.to_numpy(b)).sum(axis=(0, 1)))
    assert rows.shape == (a - b).values.shape


def test_map_leaves_its_operand_alone():
    x = scene(np.random.default_rng(0), (20, 20), 9)
    tiles = xd.tiled(x, 4)
    doubled = tiles.map(lambda tile: operator.imul(tile, 2))
    for found, wanted in [(doubled, 2 * x), (doubled, 2 * x), (tiles, x)]:
        assert_same(found.compute(), wanted)


def test_arrays_that_share_a_loader_are_kept_apart():
    def load(position):
        return xs.coo([[0], [0], [0], [position[3]]], [[1.0]], (1, 1, 1, 2, 1))

    positions, like = [(0, 0, 0, 0), (0, 0, 0, 1)], load((0, 0, 0, 0))
    sources = (xd.from_tiles(load, positions[:count], like=like, tile=1) for count in (1, 2))
    found = dask.compute(*(xd.subm_conv3d(x, np.ones((1, 1, 3, 1, 1))) for x in sources))
    assert [xs.to_numpy(y.values).tolist() for y in found] == [[[1]], [[2], [2]]]


def test_persisted_tiles_stay_on_the_workers(client):
    x = scene(np.random.default_rng(0), (20, 20), 30)
    kept = xd.tiled(x, 10).map(xs.negative).persist()
    assert len(kept.__dask_graph__()) == 4
    assert_same(client.compute(kept.map(xs.negative)).result(60), xs.negative(-x))


def test_mistakes():
    x = xs.eye(6, format="coo")
    tiles = xd.tiled(x, 3)
    for error, message, call in [
        (ValueError, "positive", lambda: xd.tiled(x, 0)),
        (ValueError, "each sparse axis", lambda: xd.tiled(x, (2, 2, 2))),
        (TypeError, "2.5", lambda: xd.tiled(x, 2.5)),
        (TypeError, "needs a tile", lambda: xd.tiled(x)),
        (TypeError, "sparse", lambda: xd.tiled(da.ones(4), 2)),
        (ValueError, "not tiled as", lambda: tiles.map(xs.add, xd.tiled(x, 2))),
        (TypeError, "must be tiled", lambda: tiles.map(xs.add, x)),
        (ValueError, "must return a COO", lambda: tiles.map(xs.to_dense)),
        (ValueError, "within", lambda: tiles.map(lambda t: xs.flip(t, axis=0)).compute()),
        (ValueError, "outside", lambda: xd.from_tiles(abs, [(2, 0)], like=x, tile=3)),
        (ValueError, "within", xd.from_tiles(lambda _: x, [(0, 0)], like=x, tile=3).compute),
        (ValueError, "fill", xd.from_tiles(lambda _: x + 1, [(0, 0)], like=x, tile=6).compute),
        (ValueError, "larger tiles", xd.tiled(xs.zeros(10**9, format="coo"), 1).to_dask_array),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_kernel_must_fit_the_grid_unless_there_are_no_sites():
    x, weight = scene(np.random.default_rng(0), (1, 2, 2, 2), 3), np.ones((3, 3, 3, 2, 1))
    with pytest.raises(ValueError, match="spans 3"):
        xd.conv3d(xd.tiled(x, 1), weight)
    nothing = xd.tiled(xs.to_coo(xs.zeros(x.shape), 4), 1)
    assert xs.to_numpy(xd.conv3d(nothing, weight).compute()).tolist() == [[[[[0]]]]]


@pytest.mark.parametrize(
    ("derive", "sparse_dim"),
    [
        (lambda a: a / a.max(), 4),
        (lambda a: a - a.max(), 4),
        (lambda a: a[0], 3),
    ],
)
def test_the_form_is_that_of_the_chunks_and_not_what_dask_guesses(derive, sparse_dim):
    x = scene(np.random.default_rng(0), (2, 5, 6, 7), 30)
    found = xd.tiled(derive(da.from_array(x, chunks=(1, 4, 4, 4, 2)))).compute()
    assert found.sparse_dim == sparse_dim
    np.testing.assert_array_equal(xs.to_numpy(found), derive(xs.to_numpy(x)), strict=True)


def test_a_stack_of_chunked_scenes_is_convolved():
    x = scene(np.random.default_rng(0), (2, 5, 6, 7), 30)
    a, weight = da.from_array(x, chunks=(1, 4, 4, 4, 2)), np.float32([[1, 2], [3, 4]])
    found = xd.subm_conv3d(da.stack([a[1], a[0]]), weight[None, None, None]).compute()
    np.testing.assert_array_equal(xs.to_numpy(found), xs.to_numpy(x)[::-1] @ weight)


def test_a_sparse_reduction_is_tiled_although_dask_guesses_it_dense():
    n = 10**9
    x = da.from_array(xs.coo([[0, 5, n - 1], [7, n - 1, 7]], [1.0, 2.0, 4.0], (n, n)), n // 2)
    assert_same(xd.tiled(x.sum(axis=0), 1000).compute(), xs.coo([[7, n - 1]], [5.0, 2.0], (n,)))


@pytest.mark.parametrize(
    "layer",
    [
        xs.nn.batch_norm,
        lambda t: t.with_values(t.values - xs.nn.batch_statistics(t)[0]),
        lambda t: t.with_values(t.values - xs.nn.global_avg_pool(t)),
        lambda t: xs.nn.subm_conv3d(t, np.ones((3, 3, 3, 2, 2))),
        lambda t: xs.nn.max_pool3d(t, 3, stride=1, padding=1),
    ],
)
def test_map_refuses_layers_that_mix_sites(layer):
    x = scene(np.random.default_rng(0), (1, 5, 6, 7), 30)
    with pytest.raises(ValueError, match="mixes sites, but map"):
        xd.tiled(x, 4).map(layer)
    assert layer(x).shape == x.shape


def test_map_takes_layers_that_act_site_by_site():
    x, weight = scene(np.random.default_rng(0), (1, 5, 6, 7), 30), np.float32([[1, 2], [3, 4]])
    tiles = xd.tiled(x, 4).map(lambda t: xs.nn.conv3d(t, weight[None, None, None]))
    tiles = tiles.map(lambda t: xs.nn.batch_norm(t, mean=[0.0, 0.0], variance=[4.0, 4.0], eps=0))
    np.testing.assert_array_equal(xs.to_numpy(tiles.compute()), xs.to_numpy(x) @ weight / 2)
