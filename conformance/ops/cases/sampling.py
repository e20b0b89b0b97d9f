"""Cases for `xsparse.ops.sampling`."""

import numpy as np

from xsparse.ops.sampling import farthest

from ...checks import assert_equal
from ...geometry import farthest_of, offsets_of, uneven_cloud
from ..operands import put
from ..table import case, varying

# The axes, and each item's points and picks.
_BATCHES = [
    (3, [], []),
    (3, [0], [0]),
    (1, [1], [1]),
    (3, [300], [6]),
    (2, [0, 17, 40, 5, 0, 70], [0, 17, 0, 1, 0, 70]),
    (11, [150, 20], [9, 20]),
    (3, [5000], [40]),
]


@case(farthest)
@varying("dtype", over=["float64", "float32"])
def farthest_with_ties_and_outliers(device, rng, dtype):
    for dims, sizes, counts in _BATCHES:
        points, offsets = uneven_cloud(rng, sum(sizes), dims, dtype), offsets_of(sizes)
        starts = np.array(sizes, np.int64) // 3
        found = farthest(put(points), offsets, offsets_of(counts), offsets[:-1] + starts)
        assert_equal(found, farthest_of(points, offsets, counts, starts))
