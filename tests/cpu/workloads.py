"""Public calls that between them run the loops that pass work or sums from chunk to chunk."""

import hashlib
import threading

import numpy as np

import xsparse as xs


def results(size=20_000):
    rng = np.random.default_rng(0)
    x = xs.asarray(rng.standard_normal(size, np.float32), device="cpu")
    yield xs.masked_select(x, x > 0)
    yield xs.repeat(x, rng.integers(0, 12, size))
    yield xs.take(x, rng.integers(-size, size, size))

    a, b = (xs.to_csr(xs.coo(rng.integers(0, 200, (2, size)), x, (200, 200))) for _ in range(2))
    for c in (a + b, a * b):
        yield from (c.indptr, c.indices, c.values)

    points = xs.asarray(rng.random((size, 3), np.float32), device="cpu")
    voxels = xs.nn.voxelize(points, points, voxel_size=1 / 32)
    weight = rng.standard_normal((3, 3, 3, 3, 16), np.float32)
    for y in (xs.nn.subm_conv3d(voxels, weight), xs.nn.conv3d(voxels, weight, stride=2)):
        yield from (y.indices, y.values)


def digest():
    """Sum up every bit of every result."""
    return hashlib.sha256(b"".join(xs.to_numpy(each).tobytes() for each in results())).hexdigest()


def pool_size():
    """Count the workers that have been started, and the caller."""
    return 1 + sum(thread.name == "xsparse" for thread in threading.enumerate())
