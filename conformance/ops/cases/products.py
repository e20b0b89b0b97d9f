"""Cases for `xsparse.ops.products`."""

import itertools

import numpy as np

import xsparse as xs
from array_api.backend import Segments
from xsparse.ops.products import sddmm, spmm, spmm_scatter, spmm_transposed

from ...checks import assert_equal
from ...inputs import supported
from ..operands import multiplied, put, skewed_offsets, summed, whole, with_special_values
from ..table import case, varying

WIDTHS = [1, 3, 8, 29, 91]


@case(spmm, spmm_transposed, spmm_scatter)
@varying("columns", over=[(), (0,), *((width,) for width in WIDTHS)])
def skewed_rows(device, rng, columns):
    indices = itertools.cycle(["int32", "int64", "int32", "int32", "int64"])
    for offsets, dtype in itertools.product(skewed_offsets(rng), multiplied(device)):
        entries, runs = offsets[-1], offsets.size - 1
        keys, values = (
            rng.integers(0, 50, entries).astype(next(indices)),
            whole(rng, entries, dtype),
        )
        matrix = np.zeros((runs, 50), dtype)
        np.add.at(matrix, (np.repeat(np.arange(runs), np.diff(offsets)), keys), values)
        rows, places = Segments(put(offsets), put(keys)), rng.permutation(entries)
        right, left = whole(rng, (50, *columns), dtype), whole(rng, (runs, *columns), dtype)
        assert_equal(spmm(rows, put(values), put(right)), matrix @ right)
        assert_equal(spmm_scatter(rows, put(values), put(left), 50), matrix.T @ left)
        order = put(np.argsort(places).astype(np.int32))
        assert_equal(spmm_transposed(rows, put(values[places]), order, put(right)), matrix @ right)


@case(spmm, spmm_scatter)
@varying("columns", over=[(), (2,), (16,)])
def only_stored_entries_meet_what_is_not_finite(device, rng, columns):
    """A vector's idle lanes, and those of another row, must not leak into a sum."""
    for dtype in supported(["float32", "float64"], device):
        is_stored = rng.random((90, 90)) < 0.05
        matrix = whole(rng, is_stored.shape, dtype) * is_stored
        offsets = np.cumulative_sum(np.count_nonzero(is_stored, axis=1), include_initial=True)
        given = Segments(put(offsets), put(is_stored.nonzero()[1])), put(matrix[is_stored])
        dense = with_special_values(rng, (90, *columns), dtype)
        with np.errstate(invalid="ignore"):
            by_row = np.sum(matrix * dense.T[..., None, :], axis=-1, where=is_stored).T
            by_column = np.sum(matrix.T * dense.T[..., None, :], axis=-1, where=is_stored.T).T
        assert_equal(spmm(*given, put(dense)), by_row)
        assert_equal(spmm_scatter(*given, put(dense), 90), by_column)


@case(sddmm)
@varying("width", over=[0, *WIDTHS, 2500])
def dots_of_any_width(device, rng, width):
    for dtype, heads in itertools.product(summed(device), [(), (3,)]):
        left, right = whole(rng, (2, 20, *heads, width), dtype)
        i, j = rng.integers(0, 20, (2, 301))
        dots = sddmm(*map(xs.asarray, (left, right, i, j)))
        assert_equal(dots, np.sum(left[i] * right[j], axis=-1))
