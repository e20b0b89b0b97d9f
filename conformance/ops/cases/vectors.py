"""Cases for `xsparse.ops.vectors`."""

import numpy as np

from xsparse.ops.vectors import add_rows, row_dots

from ...checks import assert_equal
from ...inputs import small_values
from ..operands import put
from ..table import case, varying

DTYPES = ["float32", "float64", "complex64", "complex128"]


@case(row_dots, add_rows)
@varying("dtype", over=DTYPES)
@varying("count", "size", over=[(1, 0), (1, 1), (3, 31), (4, 256), (9, 1031), (2, 20_001)])
def a_few_long_rows(device, rng, dtype, count, size):
    rows, base = small_values(rng, (count, size), dtype), small_values(rng, (3, size), dtype)
    weights = small_values(rng, (3, count), dtype)
    assert_equal(row_dots(put(rows), put(base[0])), rows.conj() @ base[0])
    assert_equal(row_dots(put(rows[0]), put(base[0])), rows[:1].conj() @ base[0])
    assert_equal(add_rows(put(rows), put(weights), None), weights @ rows)
    assert_equal(add_rows(put(rows), put(weights), put(base)), base + weights @ rows)
    assert_equal(add_rows(put(rows), put(weights[0]), put(base[0])), base[0] + weights[0] @ rows)


@case(row_dots)
def a_long_float32_product(device, rng):
    tenths = np.full(2**20, 0.1, np.float32)
    expected = np.float32([np.sum(np.float64(tenths) ** 2)])
    assert_equal(row_dots(put(tenths), put(tenths)), expected, rtol=5e-6)
