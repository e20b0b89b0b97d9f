"""Cases for `xsparse.ops.keys`."""

import math

import numpy as np

from array_api.backend import Segments
from xsparse.ops.keys import join_keys, ravel, regrid, row_major, split_keys, unravel

from ...checks import assert_equal
from ...inputs import EDGE_SIZES, FEW_SIZES, random_keys
from ..operands import put
from ..table import case, varying


@case(ravel, unravel, regrid)
@varying(
    "shape",
    over=[
        (),
        (9,),
        (1, 158, 1499, 2882),
        (10**9, 10**9),
        (3, 2**61 - 1),
        (2**32 + 1, 1, 2**30 + 3),
        (2, 3, 1, 5, 7, 2, 2, 3, 4, 2, 3),
    ],
)
def key_arithmetic(device, rng, shape):
    bound = math.prod(shape)
    weights = tuple(w * (axis != 2) for axis, w in enumerate(row_major(shape[::-1])[::-1]))
    for size in FEW_SIZES:
        keys = rng.integers(0, bound, size)
        keys[:1] = bound - 1
        for each in (keys, np.sort(keys)):
            where = np.array(np.unravel_index(each, shape) if shape else [], np.int64)
            where = where.reshape(len(shape), size)
            weighted = np.array(weights, np.int64) @ where
            assert_equal(unravel(put(each), shape), where)
            assert_equal(regrid(put(each), shape, weights), weighted)
        for dtype in ("int32", "int64")[max(shape, default=0) >= 2**31 :]:
            assert_equal(ravel(put(where.astype(dtype)), weights), weighted)


def check_split(keys, runs, width, dtype):
    """Return the expected offsets and columns."""
    row, column = np.divmod(keys, max(width, 1))
    offsets = np.cumulative_sum(np.bincount(row, minlength=runs), include_initial=True)
    found = split_keys(put(keys), runs, width, dtype)
    assert_equal(found.offsets, offsets)
    assert_equal(found.keys, column.astype(dtype))
    return offsets, column.astype(dtype)


@case(split_keys, join_keys)
@varying("runs", "width", over=[(1, 2**18), (300, 1000), (9000, 2**40), (0, 5), (5, 0)])
def keys_to_rows_and_back(device, rng, runs, width):
    dtype = np.dtype(np.int32 if width < 2**31 else np.int64)
    for size in EDGE_SIZES if runs * width else [0]:
        keys = random_keys(rng, size, max(runs * width, 1))
        rows = Segments(*map(put, check_split(keys, runs, width, dtype)))
        assert_equal(join_keys(rows, width), keys)


@case(split_keys)
@varying("width", over=[4000, 2**40])
@varying("lengths", over=[(0, 0, 1, 2), (0, 15, 16, 17, 32), (0, 0, 0, 3, 40, 3000)])
def keys_to_rows_of_mixed_lengths(device, rng, width, lengths):
    counts = rng.choice(lengths, 400)
    keys = np.concat([run * width + np.arange(n) + width - n for run, n in enumerate(counts)])
    check_split(keys, 400, width, np.min_scalar_type(-max(width, 2**30)))
