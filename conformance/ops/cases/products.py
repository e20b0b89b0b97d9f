"""Cases for `xsparse.ops.products`."""

import itertools

import numpy as np

import xsparse as xs
from array_api.backend import Segments
from xsparse.ops.products import (
    columns_times_dense,
    matrix_times_vector,
    paired_dots,
    rows_times_dense,
)

from ...checks import assert_equal
from ...inputs import supported
from ..operands import put, skewed_offsets, summed, whole
from ..table import case, varying

WIDTHS = [1, 3, 8, 29, 91]


@case(rows_times_dense, columns_times_dense)
@varying("width", over=WIDTHS)
def skewed_rows(device, rng, width):
    dtypes = [*summed(device), *supported(["complex64", "complex128"], device)]
    for offsets in skewed_offsets(rng):
        entries, runs = offsets[-1], offsets.size - 1
        for dtype, index in zip(dtypes, itertools.cycle(["int32", "int64"])):
            keys, values = rng.integers(0, 50, entries).astype(index), whole(rng, entries, dtype)
            matrix = np.zeros((runs, 50), dtype)
            np.add.at(matrix, (np.repeat(np.arange(runs), np.diff(offsets)), keys), values)
            given = Segments(put(offsets), put(keys)), put(values)
            right, left = whole(rng, (50, width), dtype), whole(rng, (runs, width), dtype)
            assert_equal(rows_times_dense(*given, put(right)), matrix @ right)
            assert_equal(columns_times_dense(*given, put(left), 50), matrix.T @ left)


@case(matrix_times_vector)
@varying("height", "width", over=[(0, 4), (4, 0), (90, 9), (700, 70), (30, 40_000)])
def absent_zeros_meet_what_is_not_finite(device, rng, height, width):
    for dtype in supported(["float32", "float64"], device):
        matrix = (rng.random((height, width)) < 0.6) * rng.integers(1, 4, width).astype(dtype)
        offsets = np.cumulative_sum(np.count_nonzero(matrix, axis=1), include_initial=True)
        given = Segments(put(offsets), put(matrix.nonzero()[1])), put(matrix[matrix != 0])
        vector = whole(rng, width, dtype)
        for place, special in [(0, 1), (width - 1, np.inf), (width // 2, np.inf), (1, np.nan)]:
            vector[place : place + 1] = special
            with np.errstate(invalid="ignore"):
                expected = np.sum(matrix * vector, axis=1)
            assert_equal(matrix_times_vector(*given, put(vector)), expected)


@case(paired_dots)
@varying("width", over=[0, *WIDTHS, 2500])
def dots_of_any_width(device, rng, width):
    for dtype in summed(device):
        left, right = whole(rng, (2, 20, width), dtype)
        i, j = rng.integers(0, 20, (2, 301))
        dots = paired_dots(*map(xs.asarray, (left, right, i, j)))
        assert_equal(dots, np.sum(left[i] * right[j], axis=1))
