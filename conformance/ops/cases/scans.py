"""Cases for `xsparse.ops.scans`."""

import numpy as np

from xsparse.ops.scans import extrema, is_increasing, prefix_sum, run_offsets

from ...checks import assert_equal
from ...inputs import EDGE_SIZES, random_keys, random_values
from ..operands import put
from ..table import case, varying


@case(extrema, prefix_sum)
@varying("dtype", over=["int32", "int64"])
def extrema_and_prefix_sum(device, rng, dtype):
    for size in EDGE_SIZES:
        counts = rng.integers(-(2**31), 2**31, size).astype(dtype)
        expected = np.cumulative_sum(counts, dtype=np.int64, include_initial=True)
        assert_equal(prefix_sum(put(counts)), expected)
        if size:
            index = random_values(rng, size, dtype)
            ordered = np.sort(index)  # So that an extreme is at each end.
            for each in (index, ordered, ordered[::-1]):
                assert extrema(put(each)) == (index.min(), index.max())


@case(is_increasing, run_offsets)
def order_and_runs(device, rng):
    for size in EDGE_SIZES:
        keys = random_keys(rng, size, 2**62)
        assert is_increasing(put(keys))
        for each in (keys, np.sort(rng.choice(keys, size))) if size else ():
            starts = np.unique(each, return_index=True)[1]
            assert_equal(run_offsets(put(each)), np.append(starts, size))
        for spot in {1, size // 2, size - 1} if size > 3 else ():
            broken = keys.copy()
            broken[spot] = broken[spot - 1]
            assert not is_increasing(put(broken))
