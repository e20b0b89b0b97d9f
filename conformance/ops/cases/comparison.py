"""Cases for `xsparse.ops.comparison`."""

import itertools

import numpy as np

import xsparse as xs
from xsparse.ops.comparison import all_differ, rows_differ

from ...checks import assert_equal, is_fill
from ...inputs import DTYPES, small_values, supported
from ...outside import with_odd_bytes
from ..table import case, varying


@case(rows_differ)
def every_dtype_and_fill(device, rng):
    for dtype, width in itertools.product(supported(DTYPES, device), [0, 1, 3, 16]):
        kind = np.dtype(dtype).kind
        for fill in [
            0,
            1,
            *[np.nan, np.inf] * (kind in "fc"),
            *[complex(1, np.nan)] * (kind == "c"),
        ]:
            rows = small_values(rng, (1025, width), dtype, 0.5 / max(width, 1), fill)
            if kind in "fc":
                rows[:3] = np.array([-0.0, -np.nan, -np.inf])[:, None]
            fill = np.dtype(dtype).type(fill)
            found = rows_differ(xs.asarray(with_odd_bytes(rows)), fill)
            assert_equal(found, ~is_fill(rows, fill).all(axis=1))


@case(all_differ)
@varying("width", over=[1, 3])
def one_row_of_fill_anywhere(device, rng, width):
    for dtype in supported(DTYPES, device):
        for fill in map(np.dtype(dtype).type, [0, *[np.nan] * (np.dtype(dtype).kind in "fc")]):
            rows = np.ones((1025, width), dtype)
            rows[:, 1:] = fill
            assert all_differ(xs.asarray(with_odd_bytes(rows)), fill)
            assert all_differ(xs.asarray(rows[:0]), fill)
            for place in (0, 300, 1024):
                equal = rows.copy()
                equal[place] = -fill if rows.dtype.kind == "f" else fill
                assert not all_differ(xs.asarray(equal), fill)
