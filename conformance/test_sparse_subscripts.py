"""Random subscripts of sparse arrays equal NumPy's, and cost what they read."""

import tracemalloc

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal

LAYOUTS = {
    "csr": ((23, 300), xs.to_csr),
    "batched": ((4, 9, 120), xs.to_csr),
    "coo": ((90, 110), xs.to_coo),
    "line": ((900,), xs.to_coo),
    "cube": ((5, 3, 8, 70), xs.to_coo),
    "hybrid": ((12, 80, 3, 2), lambda x: xs.to_coo(x, 2)),
}


def random_item(rng, extent, shape):
    kind = rng.integers(7)
    if kind == 0:
        return int(rng.integers(-extent, extent))
    if kind < 3:
        ends = (None if rng.random() < 0.3 else int(rng.integers(-extent, extent)) for _ in "ab")
        return slice(*ends, [1, 1, 1, 2, -1, -3, 50][rng.integers(7)])
    if kind == 3:
        return slice(None)
    if kind == 4 and len(shape) == 1 and shape[0] <= extent:
        return rng.permutation(extent) < shape[0]
    varying = [n if rng.random() < 0.5 else 1 for n in shape[rng.integers(len(shape) + 1) // 2 :]]
    index = rng.integers(-extent, extent, varying)
    return np.sort(index % extent, axis=-1) if varying and kind == 5 else index


def random_key(rng, extents):
    shape = rng.choice([0, 1, 2, 5, 40], rng.integers(1, 3), p=[0.04, 0.16, 0.2, 0.3, 0.3]).tolist()
    key = [random_item(rng, extent, shape) for extent in extents]
    if rng.random() < 0.3:
        start = rng.integers(len(key) + 1)
        key[start : start + rng.integers(3)] = [...]
    if rng.random() < 0.25:
        key.insert(rng.integers(len(key) + 1), None if rng.random() < 0.8 else np.True_)
    return tuple(key)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("density", "fill"), [(0.01, 0), (0.7, 3)])
def test_random_keys(device, layout, density, fill, pytestconfig):
    rng, (shape, sparse) = np.random.default_rng(0), LAYOUTS[layout]
    dense = (rng.integers(1, 99, shape) * (rng.random(shape) < density)).astype(np.int32)
    x, dense = sparse(xs.asarray(dense)) + fill, dense + fill
    for _ in range(400 if pytestconfig.getoption("exhaustive") or device.kind == "cpu" else 40):
        key = random_key(rng, shape)
        try:
            result = x[key]
            assert_equal(result, dense[key])
            assert result.format != "coo" or x.format == "coo" or result.ndim not in (2, 3)
        except Exception as error:
            error.add_note(f"for the key {key}")
            raise


@pytest.mark.parametrize("layout", ["csr", "batched", "cube", "hybrid"])
def test_unstack_along_each_axis(device, layout):
    shape, sparse = LAYOUTS[layout]
    dense = np.random.default_rng(0).integers(-9, 3, [min(n, 7) for n in shape]).clip(0)
    for axis in range(dense.ndim):
        parts = xs.unstack(sparse(xs.asarray(dense)), axis=axis)
        for part, expected in zip(parts, np.unstack(dense, axis=axis), strict=True):
            assert_equal(part, expected)


FEW = np.arange(3, 2000, 67)
READS = {
    "an element": lambda a: a[5, 7],
    "elements": lambda a: a[FEW, FEW],
    "ix_": lambda a: a[np.ix_(FEW[:9], FEW)],
    "a column against a row": lambda a: a[FEW[:, None], FEW],
    "a row against a column": lambda a: a[FEW, FEW[:, None]],
    "masks in ix_": lambda a: a[np.ix_(np.arange(2000) < 3, np.arange(2000) < 5)],
    "a block": lambda a: a[100:900, 5:7],
    "a piece of a row": lambda a: a[9, 5:70],
    "strides": lambda a: a[::100, ::-100],
    "a column": lambda a: a[:, 9],
    "rows": lambda a: xs.take(a, xs.asarray([7, 5]), axis=0),
    "a few columns": lambda a: a[:, [7, 5]],
    "a sparse mask": lambda a: xs.sparse_mask(a, xs.eye(2000, format="csr")),
    "the diagonal": xs.linalg.diagonal,
}


@pytest.fixture(scope="module", params=[xs.to_csr, xs.to_coo])
def two_million(request):
    with xs.default_device("cpu"):
        return request.param(xs.triu(xs.ones((2000, 2000), dtype=xs.int8)))


@pytest.mark.parametrize("name", READS)
def test_a_read_allocates_by_what_it_touches(two_million, name):
    """The algorithm is the same on every device, and only the host's memory can be traced."""
    with xs.default_device("cpu"):
        READS[name](two_million)
        xs.release_memory()
        tracemalloc.start()
        try:
            READS[name](two_million)
            assert tracemalloc.get_traced_memory()[1] < two_million.nnz // 2
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("format", ["csr", "coo"])
def test_an_outer_index_does_not_list_its_combinations(device, format):
    x, chosen = xs.eye(10**6, format=format), np.arange(0, 10**6, 2)
    assert x[np.ix_(chosen, chosen[::-1])].nnz == x[chosen, chosen[:, None]].nnz == chosen.size


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_nor_does_one_that_is_broadcast_and_counts_from_the_end(device, dtype):
    x, chosen = xs.eye(10**6, format="csr"), xs.asarray(np.arange(-(10**6), 0, 2, dtype))
    rows, columns = xs.broadcast_arrays(chosen[:, None], chosen[None, :])
    assert x[rows, columns].nnz == chosen.size
