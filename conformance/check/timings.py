"""Times a few everyday operations. They are a rough guide for a report, not the benchmark."""

import time
from functools import partial

import numpy as np

import xsparse as xs

from ..attempts import Attempt
from ..inputs import random_keys
from .trial import Trial

_SIZE, _RUNS = 2**22, 5


def _floats(rng, *shape):
    return xs.asarray(rng.standard_normal(shape, np.float32))


def _sparse(rng, entries, shape, *channels):
    where = np.unravel_index(random_keys(rng, entries, np.prod(shape)), shape)
    return xs.coo(np.stack(where), _floats(rng, entries, *channels), (*shape, *channels))


def _matrix(rng):
    return xs.to_csr(_sparse(rng, 2**20, (2**16, 2**16)))


# Each makes its operands on the default device, and returns the call.
_WORKLOADS = {
    "masked_select, 2^22 float32, half kept": lambda rng: partial(
        xs.masked_select, _floats(rng, _SIZE), xs.asarray(rng.random(_SIZE) < 0.5)
    ),
    "index_select, 2^16 rows of 64 float32": lambda rng: partial(
        xs.index_select, _floats(rng, 2**16, 64), xs.asarray(rng.permutation(2**16))
    ),
    "repeat_interleave, 2^20 float32, counts 0 to 7": lambda rng: partial(
        xs.repeat_interleave, _floats(rng, 2**20), xs.asarray(rng.integers(0, 8, 2**20))
    ),
    "CSR add, 2^20 entries each": lambda rng: partial(xs.add, _matrix(rng), _matrix(rng)),
    "CSR times a vector, 2^20 entries": lambda rng: partial(
        xs.matmul, _matrix(rng), _floats(rng, 2**16)
    ),
    "subm_conv3d, 2^16 sites, 16 channels, rulebook reused": lambda rng: partial(
        xs.nn.subm_conv3d, _sparse(rng, 2**16, (1, 16, 128, 128), 16), _floats(rng, 3, 3, 3, 16, 16)
    ),
}


def trials(device):
    """Yield a trial for each workload, whose one attempt returns its best time in seconds."""
    for name, make in _WORKLOADS.items():
        function = name.partition(",")[0]
        attempt = Attempt(function, name, partial(_best_time, make, device))
        yield Trial(name, "timings", [function], partial(list, [attempt]))


def _best_time(make, device):
    with xs.default_device(device):
        call, times = make(np.random.default_rng(0)), []
    for _ in range(1 + _RUNS):  # The first may compile.
        xs.synchronize(device)
        start = time.perf_counter()
        call()
        xs.synchronize(device)
        times.append(time.perf_counter() - start)
    return min(times[1:])
