"""xsparse arrays as the chunks of a plain ``dask.array``, against dense NumPy."""

import pickle

import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof
from dask.tokenize import tokenize
from distributed.protocol import deserialize, serialize

import xsparse as xs

RNG = np.random.default_rng(0)
A, B = (RNG.integers(-4, 5, (2, 7, 9)) * (RNG.random((2, 7, 9)) < 0.4)).astype(np.float32)
LAYOUTS = {
    "dense": lambda x: x,
    "coo": xs.to_coo,
    "csr": xs.to_csr,
    "hybrid": lambda x: xs.to_coo(x, 1),
}
# Each takes NumPy or Dask arrays. These give a sparse result from sparse chunks.
STAYING = {
    "add": lambda a, b: a + b,
    "multiply": lambda a, b: a * b * 2,
    "fill": lambda a, b: np.cos(a) - b,
    "compare": lambda a, b: (a > 0) & (b != 1),
    "where": lambda a, b: np.where(a > 0, a, b),
    "astype": lambda a, b: a.astype(np.int32),
    "clip": lambda a, b: np.clip(a, -1, 2),
    "matmul": lambda a, b: a @ b.T,
    "tensordot": lambda a, b: np.tensordot(a, b, axes=(1, 1)),
    "dot": lambda a, b: a.dot(b.T),
    "slice": lambda a, b: a[1:6:2, ::-2],
    "new axis": lambda a, b: a[None, 2:],
    "take": lambda a, b: a[[5, 0, 0, 3]],
    "take columns": lambda a, b: a[:, [8, 1, 4]],
    "transpose": lambda a, b: a.T,
    "reshape": lambda a, b: a.reshape(7, 3, 3),
    "ravel": lambda a, b: a.ravel(),
    "concatenate": lambda a, b: np.concatenate([a, b], axis=1),
    "stack": lambda a, b: np.stack([a, b]),
    "broadcast": lambda a, b: np.broadcast_to(a, (2, 7, 9)),
    "roll": lambda a, b: np.roll(a, 2, axis=0),
    "diff": lambda a, b: np.diff(a, axis=0),
    "rechunk": lambda a, b: a.rechunk((5, 2)) if isinstance(a, da.Array) else a,
}
REDUCTIONS = [
    *("sum", "prod", "min", "max", "mean", "var", "std", "any", "all", "argmin", "argmax"),
    *("count_nonzero", "nansum", "nanmax", "nanmean"),
]
ON_EVERY_DEVICE = {"add", "matmul", "slice", "concatenate", "rechunk", "sum", "mean"}


def marked(names):
    """An xpu compiles a kernel for each function, so by default it runs a few."""
    return [pytest.param(n, marks=() if n in ON_EVERY_DEVICE else pytest.mark.extra) for n in names]


def lazy(values, layout, chunks=(3, 4)):
    return da.from_array(LAYOUTS[layout](xs.asarray(values)), chunks=chunks)


def check(found, expected, device):
    assert isinstance(found, xs.Array)
    assert found.device == device
    np.testing.assert_allclose(xs.to_numpy(found), expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", marked(STAYING))
def test_operations_keep_the_format_and_the_device(device, name, layout):
    result = STAYING[name](lazy(A, layout), lazy(B, layout, (4, 3)))
    found = result.compute()
    check(found, STAYING[name](A, B), device)
    assert (found.format == "dense") == (layout == "dense")
    assert isinstance(result._meta, xs.Array)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", marked(REDUCTIONS))
def test_reductions(device, name, layout):
    for axis in (None, 0, 1):
        found = getattr(da, name)(lazy(A, layout, (5, 2)), axis=axis).compute()
        # Of equal extremes in the whole array, Dask takes the first chunk's, not the first row's.
        plain = da.from_array(A, (5, 2)) if name.startswith("arg") and axis is None else A
        check(found, np.asarray(getattr(np, name)(plain, axis=axis)), device)


@pytest.mark.parametrize("name", ["zeros_like", "ones_like", "tril"])
def test_functions_that_ask_for_a_vector_like_a_csr_chunk(device, name):
    check(getattr(da, name)(lazy(A, "csr")).compute(), getattr(np, name)(A), device)


@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_operands_in_memory_and_of_other_formats(device, layout):
    a, b = lazy(A, layout), xs.asarray(B)
    check((a + b).compute(), A + B, device)
    check((b * a).compute(), A * B, device)
    check((a @ lazy(B.T, "dense")).compute(), A @ B.T, device)
    check(da.concatenate([lazy(B, "dense"), a]).compute(), np.concatenate([B, A]), device)


def test_nothing_visits_the_host(xpu):
    x = da.from_array(xs.random_sparse((400, 400), 0.5, seed=0, device=xpu), chunks=(200, 250))
    results = [(x + x)[5:].rechunk(300), x.sum(axis=0), x.mean(axis=1), x @ x[:, :3]]
    with xs.profile() as calls:
        da.compute(*results)
    assert calls
    assert sum(call.host_bytes for call in calls) < 10_000  # The values are 640,000.


def test_a_huge_shape_costs_only_its_entries_on_workers(client):
    n = 10**9
    x = da.from_array(xs.coo([[0, 5, n - 1], [7, n - 2, 0]], [1.0, 2.0, 4.0], (n, n)), 4 * 10**8)
    results = (
        (x + x.T).sum(),
        x.max(),
        x.sum(axis=0),
        x.mean(axis=1),
        x @ x.T,
        x[3:].rechunk(n // 2),
    )
    total, largest, columns, means, square, cut = da.compute(*results)
    assert (float(total), float(largest)) == (14, 4)
    for found, indices, values in (
        (columns, [[0, 7, n - 2]], [4, 1, 2]),
        (means, [[0, 5, n - 1]], [1 / n, 2 / n, 4 / n]),
        (square, [[0, 5, n - 1]] * 2, [1, 4, 16]),
        (cut, [[2, n - 4], [n - 2, 0]], [2, 4]),
    ):
        assert xs.to_numpy(found.indices).tolist() == indices
        np.testing.assert_allclose(xs.to_numpy(found.values), values)


def test_chunks_move_between_workers(client, device):
    found = (lazy(A, "coo").rechunk((7, 2), method="tasks") + lazy(B, "coo")).compute()
    check(found, A + B, device)
    assert found.format == "coo"


def voxels():
    cells = np.stack(np.unravel_index(np.arange(0, 30_000, 3), (1, 32, 32, 32)))
    return xs.coo(cells, np.ones((10_000, 4), np.float32), (1, 32, 32, 32, 4))


def test_the_size_is_what_is_held(device):
    def near(x, expected):
        return expected <= sizeof(x) < expected + 500

    x = voxels()
    assert near(x, 10_000 * (16 + 8))
    assert x.nbytes == 10_000 * (16 + 8) + 16
    assert near(x.values, 160_000)
    assert near(xs.broadcast_to(x.values, (50, 10_000, 4)), 160_000)
    assert near(xs.eye(1000, dtype=xs.float32, format="csr"), 1000 * (4 + 4 + 8))
    assert x.indices.shape == (4, 10_000)
    assert near(x, 10_000 * (16 + 8 + 32))
    pairs = xs.nn.build_rulebook(x, 3, submanifold=True).pairs.shape[1]
    assert sizeof(x) >= 10_000 * (16 + 8 + 32) + pairs * 8


def test_only_the_buffers_travel_and_out_of_band(device):
    x = voxels()
    token = tokenize(x)
    xs.nn.build_rulebook(x, 3, submanifold=True), x.indices
    assert tokenize(x) == token != tokenize(x * 2)
    header, frames = serialize(x, serializers=("dask", "pickle"))
    small, *buffers = (memoryview(frame).nbytes for frame in frames)
    assert (small < 1000, sorted(buffers)) == (True, [80_000, 160_000])
    back = deserialize(header, frames)
    assert (back.device, back.shape, back.nnz) == (device, x.shape, x.nnz)
    assert bool(xs.all(back == x))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_pickling_on_the_cpu_copies_nothing(layout):
    x, buffers = LAYOUTS[layout](xs.asarray(A)), []
    pickle.dumps(x, 5, buffer_callback=buffers.append)
    values = xs.to_numpy(getattr(x, "values", x))
    assert any(np.shares_memory(values, buffer.raw()) for buffer in buffers)
