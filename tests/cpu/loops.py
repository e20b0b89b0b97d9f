"""Small loops, which are quick to compile."""

import numpy as np

from xsparse.backends.cpu._jit import Loop


@Loop
def shift(chunk, start, stop, x, amount, out):
    for i in range(start, stop):
        out[i] = x[i] + amount


def check_shift(dtype="int64"):
    """Run a loop in several chunks. Each dtype is compiled separately."""
    x, out = np.arange(100, dtype=dtype), np.zeros(100, dtype)
    shift(100, 10, x, 5, out)
    np.testing.assert_array_equal(out, x + 5)


@Loop
def _pace(chunk, start, stop, ring, counts):
    place = 0
    for _ in range(0 if ring[2] else 2**18):
        place = ring[place]
    counts[chunk] += 1 + place


class LongCall:
    """Chunks of a fraction of a millisecond, for a minute or until they are hurried."""

    def __init__(self):
        self._ring, self.counts = np.array([1, 0, 0]), np.zeros(2**18, np.int64)
        _pace(1, 1, self._ring, self.counts.copy())

    def __call__(self):
        _pace(self.counts.size, 1, self._ring, self.counts)

    def hurry(self):
        self._ring[2] = 1
