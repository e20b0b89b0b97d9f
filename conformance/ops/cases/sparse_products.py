"""Cases for `xsparse.ops.sparse_products`."""

import numpy as np

import xsparse as xs
from array_api.backend import Segments
from xsparse.ops.sparse_products import rows_times_rows

from ...checks import assert_equal
from ..operands import summed, whole
from ..table import case, varying


def compressed(matrix):
    """The offsets, columns and values of a dense matrix's nonzero entries."""
    offsets = np.cumulative_sum(np.count_nonzero(matrix, axis=1), include_initial=True)
    return offsets, np.nonzero(matrix)[1].astype(np.int32), matrix[matrix != 0]


@case(rows_times_rows)
@varying("width", over=[1, 65, 9000])
def what_cancels_is_dropped(device, rng, width):
    for dtype in summed(device):
        left, right = (
            whole(rng, shape, dtype) * (rng.random(shape) < density)
            for shape, density in [((70, 40), rng.random((70, 1)) ** 4), ((40, width), 0.1)]
        )
        factors = []
        for matrix in (left, right):
            offsets, keys, values = map(xs.asarray, compressed(matrix))
            factors += Segments(offsets, keys), values
        rows, values = rows_times_rows(*factors, width)
        for actual, expected in zip((*rows, values), compressed(left @ right), strict=True):
            assert_equal(actual, expected)
