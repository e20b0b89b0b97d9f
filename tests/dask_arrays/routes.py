"""Plain ``dask.array`` over our arrays, a route at a time. Each is a script for a new interpreter.

Neither library is imported at the top, so that a test chooses the order, and a worker that runs
`made` has only what that task names.
"""

import operator
import os
import sys

import numpy as np

VALUES = np.arange(24.0).reshape(4, 6) * (np.arange(24).reshape(4, 6) % 3 == 0)
# With this many rows, anything that is dense along them is beyond any machine's memory.
ROWS = 10**14


def ours(format, values=VALUES):
    import xsparse as xs

    convert = {"dense": xs.asarray, "coo": xs.to_coo, "csr": xs.to_csr}[format]
    return convert(xs.asarray(values))


def made(format, block_id=None):
    """Return three of the columns."""
    return ours(format, np.hsplit(VALUES, 2)[block_id[1]])


def made_tall():
    import xsparse as xs

    return xs.coo([[7], [1]], [6.0], (ROWS, 3))


def check(lazy, expected, format=None):
    found = lazy.compute()
    import xsparse as xs

    assert isinstance(found, xs.Array), type(found)
    assert format in (None, found.format), found.format
    np.testing.assert_allclose(xs.to_numpy(found), expected, strict=True)


def from_array(format):
    import dask.array as da

    return da.from_array(ours(format), chunks=(4, 3))


def from_delayed(format):
    import dask
    import dask.array as da

    parts = (dask.delayed(made)(format, (0, at)) for at in range(2))
    return da.concatenate([da.from_delayed(part, (4, 3), float) for part in parts], axis=1)


def map_blocks(format):
    import dask.array as da

    return da.map_blocks(made, format, chunks=((4,), (3, 3)), meta=np.empty((0, 0)))


def mean(source, format):
    x = globals()[source](format)
    check(x.mean(axis=1), VALUES.mean(axis=1))
    check(x.mean(), np.asarray(VALUES.mean()))


def tall_mean():
    """One task makes a chunk and counts it: nothing is pickled, sized or tokenized in between."""
    import dask.array as da

    x = da.map_blocks(made_tall, chunks=((ROWS,), (3, 3)), meta=np.empty((0, 0)))
    found = x.mean(axis=1).compute()
    assert (found.format, found.shape, found.nnz, float(found[7])) == ("coo", (ROWS,), 1, 2)


def mean_of_older_chunks():
    """Each worker makes its chunk before it imports ``dask.array``, and counts it as Dask does."""
    import dask
    import dask.array as da
    from distributed import wait

    parts = dask.persist(*(dask.delayed(made)("coo", (0, at)) for at in range(2)))
    wait(parts)
    x = da.concatenate(
        [*(da.from_delayed(part, (4, 3), float) for part in parts), from_array("coo")], axis=1
    )
    check(x.mean(axis=1), VALUES.mean(axis=1))


def labelled(format):
    import xarray as xr

    x = xr.DataArray(ours(format), dims=("y", "x")).chunk(x=3)
    check((x + x).sum("x").data, 2 * VALUES.sum(axis=1))
    check(x.mean("x", skipna=False).data, VALUES.mean(axis=1))


def _beside_labelled(x, lazy):
    import xarray as xr

    return (xr.DataArray(lazy) + x).data


# Each takes our array and a Dask array, or two of NumPy's.
MIXED = {
    "ours + lazy": operator.add,
    "lazy - ours": lambda x, lazy: lazy - x,
    "ours += lazy": lambda x, lazy: operator.iadd(x.copy(), lazy),
    "ours *= lazy": lambda x, lazy: operator.imul(x.copy(), lazy),
    "lazy ** ours": lambda x, lazy: (lazy % 2) ** x,
    "ours < lazy": operator.lt,
    "lazy == ours": lambda x, lazy: lazy == x,
    "ours @ lazy": lambda x, lazy: x @ lazy.T,
    "add(ours, lazy)": np.add,
    "add(lazy, ours)": lambda x, lazy: np.add(lazy, x),
    "where(ours, lazy)": lambda x, lazy: np.where(x > 0, x, lazy),
    "where(lazy, ours)": lambda x, lazy: np.where(lazy > 9, x, 0),
    "concatenate([lazy, ours])": lambda x, lazy: np.concatenate([lazy, x]),
    "append(lazy, values=ours)": lambda x, lazy: np.append(lazy, values=x, axis=0),
    "labelled + ours": _beside_labelled,
}
MIXED_CASES = [(name, format) for name in MIXED for format in ("dense", "coo")]


def mixed(name, format):
    """The Dask array has NumPy's chunks, so that this call is the first in which Dask sees ours."""
    import dask.array as da

    other = VALUES[::-1] + (VALUES > 9)
    result = MIXED[name](ours(format), da.from_array(other, chunks=(4, 3)))
    assert isinstance(result, da.Array), type(result)
    check(result, MIXED[name](VALUES, other))


def each_first(route, cases):
    """Run every case as the first use of xsparse in a copy of this process.

    The copy would lack the threads of Dask's pool, so nothing may have used that yet.
    """
    for case in cases:
        if not (child := os.fork()):
            route(*case)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0, case


def on_processes(route, *case):
    import dask

    with dask.config.set(scheduler="processes", num_workers=1):
        route(*case)


def on_workers(route, *case):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, timeout=60) as client:
        assert not any(client.run(has_imported, "xsparse").values())
        route(*case)
        assert not any(client.run(has_imported, "xsparse.dask").values())


def has_imported(name):
    return name in sys.modules


def state():
    """Return what importing xsparse must leave alone."""
    from dask.array.chunk_types import _HANDLED_CHUNK_TYPES
    from dask.utils import Dispatch

    found = {"finders": sys.meta_path[:], "environment": dict(os.environ)}
    found["chunk types"] = _HANDLED_CHUNK_TYPES[:]
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("dask", "distributed"):
            found[name] = {key: id(value) for key, value in vars(module).items()}
            for key, table in vars(module).items():
                if isinstance(table, Dispatch):
                    found[name, key] = dict(table._lookup), dict(table._lazy)
    return found
