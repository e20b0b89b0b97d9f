"""Selection and variance over chunks, against dense NumPy."""

import dask
import dask.array as da
import numpy as np
import pytest

import xsparse as xs
import xsparse.dask as xd

from .scenes import assert_same, integers, scene

RNG = np.random.default_rng(0)
A = integers(RNG, 3, 5, 7) * (RNG.random((3, 5, 7)) < 0.5)
CHUNKS = [(2, 3, 4), *(pytest.param(each, marks=pytest.mark.extra) for each in [(1, 3, 7), -1])]
layouts = pytest.mark.parametrize("layout", [xs.asarray, xs.to_coo, xs.to_csr])
chunkings = pytest.mark.parametrize("chunks", CHUNKS)


def lazy(values, chunks, layout=xs.asarray):
    return da.from_array(layout(xs.asarray(values)), chunks=chunks)


def check(result, expected, device, sparse):
    found = result.compute()
    assert (found.device, found.format != "dense") == (device, sparse)
    np.testing.assert_array_equal(xs.to_numpy(found), expected, strict=True)


@layouts
@chunkings
def test_masked_select(device, layout, chunks):
    x, sparse = lazy(A, chunks, layout), layout is not xs.asarray
    check(xd.masked_select(x, x > 0), A[A > 0], device, sparse)
    check(xd.masked_select(x, x > 9), A[A > 9], device, sparse)
    check(xd.masked_select(x, lazy(A < 1, (3, 4, 4))), A[A < 1], device, sparse)
    mask = A[0, :, :1] >= 0
    check(xd.masked_select(x, mask), A[np.broadcast_to(mask, A.shape)], device, sparse)


def test_selection_never_joins_the_whole_array_and_can_be_chained():
    x = lazy(np.arange(4096).reshape(1, 64, 64), (1, 16, 16))
    once = xd.masked_select(x, x >= 0)
    assert max(once.copy().compute_chunk_sizes().chunks[0]) == 256
    assert xs.to_numpy(xd.masked_select(once, once > 4093).compute()).tolist() == [4094, 4095]


def test_our_functions_never_rechunk_peer_to_peer():
    x, other = lazy(A, (2, 3, 4), xs.to_coo), lazy(A, (3, 2, 2), xs.to_coo)
    with dask.config.set({"array.rechunk.method": "p2p"}):  # It would need a cluster.
        results = [
            xd.masked_select(x, other > 0),
            xd.repeat_interleave(x, lazy([1] * A.size, 40)),
            xd.sparse_mask(x, other),
            xd.tiled(lazy(A, 2, lambda y: xs.to_coo(y, 2))),
        ]
    for found, expected in zip(dask.compute(*results), [A[A > 0], A.ravel(), A, A], strict=True):
        np.testing.assert_array_equal(xs.to_numpy(found), expected)


@layouts
@chunkings
@pytest.mark.parametrize("axis", [None, -2])
def test_repeat_interleave(device, layout, chunks, axis):
    x, sparse = lazy(A, chunks, layout), layout is not xs.asarray
    counts = RNG.integers(0, 3, A.size if axis is None else A.shape[axis])
    for repeats in (0, [3], counts):
        found, expected = xd.repeat_interleave(x, repeats, axis), np.repeat(A, repeats, axis)
        assert found.shape == expected.shape
        check(found, expected, device, sparse)
    found = xd.repeat_interleave(x, da.from_array(counts, chunks=40), axis)
    check(found, np.repeat(A, counts, axis), device, sparse)


@pytest.mark.parametrize("layout", [xs.to_coo, xs.to_csr, lambda x: xs.to_coo(x, 2)])
def test_sparse_mask_keeps_stored_zeros(device, layout):
    mask = layout(xs.asarray(A[::-1] * (np.arange(5) % 2)[:, None]))
    found = xd.sparse_mask(lazy(A, (2, 2, 3)), da.from_array(mask, chunks=(1, 3, 4))).compute()
    assert_same(found, xs.sparse_mask(xs.asarray(A), mask))
    assert 0 in xs.to_numpy(found.values)


def test_sparse_mask_of_tiles():
    x, mask = scene(RNG, (12, 12), 50), scene(RNG, (12, 12), 5)
    found = xd.sparse_mask(xd.tiled(x, 3), xd.tiled(mask, 3))
    assert found.tiles == xd.tiled(mask, 3).tiles
    assert_same(found.compute(), xs.sparse_mask(x, mask))


@layouts
@pytest.mark.parametrize("axis", [None, 1, (0, 2)])
def test_variance(layout, axis):
    x = lazy(A, (1, 2, 4), layout) + 100
    for options in ({}, {"correction": 1, "keepdims": True}):
        found = xs.to_numpy(xd.std(x, axis=axis, **options).compute())
        np.testing.assert_allclose(found, np.std(A, axis, **options), rtol=1e-4, strict=True)


def test_a_float16_deviation_whose_square_is_out_of_range():
    values = np.float16([0, 200, -400, 600, 0, 0])
    found = xs.to_numpy(xd.std(da.from_array(xs.to_coo(values), 2)).compute())
    np.testing.assert_array_equal(found, np.float16(values.astype(float).std()), strict=True)


def test_the_variance_of_a_huge_shape():
    n = 10**9
    x = da.from_array(xs.coo([[0, 0], [7, n - 1]], [3.0, 4.0], (n, n)), 4 * 10**8)
    found = xd.var(x, axis=1).compute()
    np.testing.assert_allclose(xs.to_numpy(found.values), [25 / n - (7 / n) ** 2])


def test_mistakes_are_raised_before_any_task_runs():
    x = lazy(A, 2)
    unknown = xd.masked_select(x, x > 0)
    for error, message, call in [
        (TypeError, "boolean", lambda: xd.masked_select(x, x)),
        (ValueError, "broadcast", lambda: xd.masked_select(x, np.ones(4, bool))),
        (ValueError, "negative", lambda: xd.repeat_interleave(x, [1, -2, 5], 0)),
        (ValueError, "negative", lambda: xd.repeat_interleave(x, -1)),
        (ValueError, "repeats has shape", lambda: xd.repeat_interleave(x, [1, 2], 0)),
        (TypeError, "integers", lambda: xd.repeat_interleave(x, 1.5)),
        (ValueError, "compute_chunk_sizes", lambda: xd.repeat_interleave(unknown, 2)),
        (TypeError, "sparse", lambda: xd.sparse_mask(x, x)),
        (ValueError, "must match", lambda: xd.sparse_mask(x, xs.eye(3, format="coo"))),
        (TypeError, "to_dask_array", lambda: xd.var(xd.tiled(xs.eye(3, format="coo"), 2))),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_chunks_of_unknown_length_do_not_broadcast(device):
    whole = lazy([1, 2, 3, 4], 2)
    x = xd.masked_select(whole, [True, False, True, True])
    mask = xd.masked_select(whole > 0, [True, True, True, False])
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        xd.masked_select(x, mask).compute()
    found = xd.masked_select(x.compute_chunk_sizes(), mask.compute_chunk_sizes())
    check(found, np.array([1, 3, 4]), device, False)
