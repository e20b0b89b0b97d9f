"""The error of a float32 sum does not grow with its length."""

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Segments
from xsparse.ops.products import paired_dots, rows_times_dense
from xsparse.ops.reductions import reduce_segments, scatter_reduce

pytestmark = pytest.mark.every_mode


def test_long_float32_sums_stay_accurate(device):
    """Adding these one by one in float32 would be out by a part in a thousand."""
    size = 2**17
    tenths, zeros = xs.full((size, 1), 0.1, dtype=xs.float32), xs.zeros(size, dtype=xs.int64)
    rows, ones = Segments(xs.asarray([0, size]), zeros), xs.ones((1, size), dtype=xs.float32)
    for total in [
        rows_times_dense(rows, tenths[:, 0], ones[:, :1]),
        rows_times_dense(rows, tenths[:, 0], ones[:, :16]),
        reduce_segments(tenths, rows.offsets, "sum"),
        scatter_reduce(tenths, zeros, size, "sum")[0, :],
        paired_dots(tenths.T, ones, zeros[:1], zeros[:1]),
    ]:
        np.testing.assert_allclose(xs.to_numpy(total), size / 10, rtol=1e-5)
