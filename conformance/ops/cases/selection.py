"""Cases for `xsparse.ops.selection`."""

import itertools

import numpy as np

import xsparse as xs
from xsparse.ops.selection import compact, positions

from ...checks import assert_equal
from ...inputs import EDGE_SIZES, WIDTHS, random_values, supported
from ..operands import put
from ..table import case, varying


@case(compact, positions)
@varying("density", over=[0, 0.02, 0.5, 1])
def at_every_boundary(device, rng, density):
    for size in EDGE_SIZES:
        rows, mask = random_values(rng, (size, 1), "float32"), rng.random(size) < density
        assert_equal(compact(put(rows), put(mask)), rows[mask])
        assert_equal(positions(put(mask)), np.flatnonzero(mask))


@case(compact, positions)
def any_byte_of_a_mask_but_zero_is_true(device, rng):
    raw = rng.choice(np.array([0, 1, 2, 128, 255], np.uint8), 5000)
    rows = random_values(rng, (5000, 1), "float32")
    assert_equal(compact(put(rows), xs.asarray(raw.view(bool))), rows[raw != 0])
    assert_equal(positions(xs.asarray(raw.view(bool))), np.flatnonzero(raw))


@case(compact)
@varying("width", over=[0, 1, 2, 3, 16, 67])
def rows_of_any_width_move_whole(device, rng, width):
    for dtype, size in itertools.product(supported(WIDTHS, device), [0, 1, 300, 2049]):
        rows, mask = random_values(rng, (size, width), dtype), rng.random(size) < 0.5
        assert_equal(compact(put(rows), put(mask)), rows[mask])
