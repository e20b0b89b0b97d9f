"""Small random scenes of small integers, on which every order of summation gives the same bits."""

import numpy as np

import xsparse as xs


def integers(rng, *shape):
    return rng.integers(-3, 4, shape).astype(np.float32)


def scene(rng, grid, sites, channels=2):
    keys = rng.choice(np.prod(grid), min(sites, np.prod(grid)), replace=False)
    cells = np.stack(np.unravel_index(keys, grid))
    return xs.coo(cells, integers(rng, len(keys), channels), (*grid, channels))


def assert_same(found, expected):
    for name in ("format", "shape", "dtype", "device", "fill_value"):
        assert getattr(found, name) == getattr(expected, name)
    for name in ("indices", "values"):
        np.testing.assert_array_equal(*(xs.to_numpy(getattr(x, name)) for x in (found, expected)))


def occupied(x, tile):
    return sorted(set(map(tuple, (xs.to_numpy(x.indices).T // tile).tolist())))
