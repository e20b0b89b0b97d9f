"""Checks that take minutes or gigabytes. Run them with ``XSPARSE_STRESS=1``."""

import os
from pathlib import Path

import numpy as np
import pytest

import xsparse as xs
from tests.steadiness.work import mixed_calls

pytestmark = pytest.mark.skipif(
    not os.environ.get("XSPARSE_STRESS"), reason="slow, and needs 12 GB: set XSPARSE_STRESS=1"
)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def test_memory_stays_flat_over_100_000_calls(device):
    sizes = []
    for turn in range(5000):
        mixed_calls(device, size=300 if turn % 25 == 0 else 8 + turn % 13)
        sizes.append(resident_megabytes())
    print(f"{device}: {max(sizes[:1000]):.0f} MB early, {max(sizes[1000:]):.0f} MB late")
    assert max(sizes[1000:]) - max(sizes[:1000]) < 10


def test_selection_over_more_than_2_to_the_31_elements(device):
    size, period = 2**31 + 12_345, 251
    data = np.resize(np.arange(period, dtype=np.uint8), size)
    x = xs.asarray(data)
    places = np.arange(7, size, period)

    (found,) = xs.nonzero(x == 7)
    assert np.array_equal(xs.to_numpy(found), places)
    assert int(xs.sum(xs.where(x == 7, x, 0))) == 7 * len(places)
    assert np.array_equal(
        xs.to_numpy(xs.index_select(x, found + 1 - period)), data[places + 1 - period]
    )
    everything_but_one = xs.ones(size, dtype=xs.bool)
    everything_but_one[5] = False
    kept = xs.to_numpy(xs.masked_select(x, everything_but_one))
    assert np.array_equal(kept[:5], data[:5])
    assert np.array_equal(kept[5:], data[6:])
    del x, kept, everything_but_one

    repeated = xs.repeat_interleave(xs.asarray([1, 2, 3], dtype=xs.uint8), [size - 3, 0, 3])
    assert repeated.shape == (size,)
    assert np.array_equal(xs.to_numpy(xs.nonzero(repeated != 1)[0]), np.arange(size - 3, size))
    assert int(repeated[-1]) == 3
