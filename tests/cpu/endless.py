"""A loop whose chunks never end by themselves."""

import numpy as np

from xsparse.backends.cpu._jit import Loop


@Loop
def _wait_for_flag(chunk, start, stop, ring, flag):
    place = 0
    while not flag[0]:
        place = ring[place]
        ring[2 + chunk] = place  # For all that the compiler knows, this changes the flag.


def endless(chunks):
    """Return a flag, and a compiled call that lasts until the flag is set."""
    ring, flag = np.array([1, 0] + [0] * chunks), np.ones(1, np.int64)
    _wait_for_flag(chunks, 1, ring, flag)
    flag[0] = 0
    return flag, lambda: _wait_for_flag(chunks, 1, ring, flag)
