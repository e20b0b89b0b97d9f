"""Cases for `xsparse.ops.bands`."""

import numpy as np

from array_api.backend import Segments
from xsparse.ops.bands import bands_times_vector, to_bands

from ...checks import assert_equal
from ...inputs import small_values
from ..operands import put
from ..table import case, varying
from .vectors import DTYPES


@case(to_bands, bands_times_vector)
@varying("dtype", over=DTYPES)
@varying("shape", "offsets", over=[((1, 1), [0]), ((9, 40), [-8, 1, 39]), ((700, 600), [-650, 0])])
def diagonals_with_gaps(device, rng, dtype, shape, offsets):
    (height, width), (row, column) = shape, np.indices(shape)
    is_edge = (row == 0) | (column == 0)
    is_stored = np.isin(column - row, offsets) & (is_edge | (rng.random(shape) < 0.8))
    matrix, vector = small_values(rng, shape, dtype) * is_stored, small_values(rng, (width,), dtype)
    ends = np.cumulative_sum(is_stored.sum(axis=1), include_initial=True)
    given = Segments(put(ends), put(np.int32(column[is_stored]))), put(matrix[is_stored]), width

    found, bands = to_bands(*given, len(offsets))
    assert_equal(found, np.int64(offsets))
    assert_equal(bands_times_vector(bands, found, put(vector)), matrix @ vector)
    assert [each.shape for each in to_bands(*given, len(offsets) - 1)] == [(0,), (0, height)]
