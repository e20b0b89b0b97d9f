"""Cases for `xsparse.ops.sparse_products`."""

import numpy as np

from array_api.backend import Segments
from xsparse.ops.sparse_products import spgemm

from ...checks import assert_equal
from ..operands import multiplied, put, whole
from ..table import case, varying


def compressed(matrix, is_stored):
    """The offsets, columns and values of a dense matrix's stored entries."""
    offsets = np.cumulative_sum(np.count_nonzero(is_stored, axis=1), include_initial=True)
    return offsets, np.nonzero(is_stored)[1].astype(np.int32), matrix[is_stored]


def check(rng, left_stored, right_stored, dtype):
    matrices, factors = [], []
    for is_stored in (left_stored, right_stored):
        matrices.append(whole(rng, is_stored.shape, dtype) * is_stored)
        offsets, keys, values = map(put, compressed(matrices[-1], is_stored))
        factors += Segments(offsets, keys), values
    rows, values = spgemm(*factors, right_stored.shape[1])
    expected = compressed(np.matmul(*matrices), left_stored.astype("f") @ right_stored > 0)
    for actual, wanted in zip((*rows, values), expected, strict=True):
        assert_equal(actual, wanted)


@case(spgemm)
@varying("width", over=[0, 1, 65, 9000])
def every_column_with_a_term_is_kept(device, rng, width):
    for dtype in multiplied(device):
        left = rng.random((70, 40)) < rng.random((70, 1)) ** 4
        check(rng, left, rng.random((40, width)) < 0.1, dtype)


@case(spgemm)
def few_terms_in_a_wide_matrix(device, rng):
    """Tables as wide as this are not worth clearing."""
    for dtype in multiplied(device):
        check(rng, rng.random((40, 30)) < 0.2, rng.random((30, 60_000)) < 1e-4, dtype)


@case(spgemm)
@varying("height", "density", over=[(0, 0.1), (9, 0), (300, 0.02), (300, 0.08), (3000, 0.08)])
def short_rows(device, rng, height, density):
    left, right = rng.random((height, 120)) < density, rng.random((120, 150)) < density
    check(rng, left, right, "float32")


@case(spgemm)
def rows_with_very_many_terms(device, rng):
    left, right = rng.random((5, 12)) < [[1], [0], [0.2], [1], [1]], rng.random((12, 9000)) < 0.5
    right[3] = False
    for dtype in ("float32", "uint64"):
        check(rng, left, right, dtype)
