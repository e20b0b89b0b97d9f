"""Cases for `xsparse.ops.vectors`."""

import numpy as np

from xsparse.ops.vectors import (
    add_rows,
    combine,
    combine_and_square,
    combine_three,
    normalize,
    quotient,
    row_dots,
)

from ...checks import assert_equal
from ...inputs import small_values
from ..operands import put
from ..table import case, varying

DTYPES = ["float32", "float64", "complex64", "complex128"]


@case(combine, combine_three, combine_and_square)
@varying("dtype", over=DTYPES)
@varying("size", over=[0, 1, 33, 20_001])
def coefficients_on_either_side(device, rng, dtype, size):
    (x, y), (a, b) = small_values(rng, (2, size), dtype), small_values(rng, (2, 1), dtype)
    assert_equal(combine(put(x), put(a), put(y), put(b)), a * x + b * y)
    assert_equal(combine(put(x), 0.5, put(y), put(b.real)), 0.5 * x + b.real * y)
    assert_equal(combine(put(x), put(a), put(y), -2.0), a * x - 2 * y)
    assert_equal(combine(put(x), put(a), None, np.nan), a * x)
    assert_equal(combine_three(put(x), 2.0, put(y), put(b), put(x), put(a)), (2 + a) * x + b * y)
    total, square = combine_and_square(put(x), put(a), put(y), 1.0)
    assert_equal(total, a * x + y)
    assert_equal(square, np.array([np.vdot(a * x + y, a * x + y)]), rtol=1e-5)


@case(normalize)
@varying("dtype", over=DTYPES)
def a_length_of_zero_gives_zero(device, rng, dtype):
    x = small_values(rng, (70,), dtype)
    for square, expected, root in [(16, x / 4, 4), (-4, x / 2, 2), (0, 0 * x, 0)]:
        unit, length = normalize(put(x), put(np.array([square], dtype)))
        assert_equal(unit, expected, rtol=1e-6)
        assert_equal(length, np.array([root], x.real.dtype), rtol=1e-6)


@case(quotient)
@varying("dtype", over=DTYPES)
def zero_divides_to_zero(device, rng, dtype):
    for top, bottom, expected in [(3, 4, -1.5), (3, 0, 0), (0, 0, 0), (1, np.nan, np.nan)]:
        top, bottom, expected = np.array([[top], [bottom], [expected]], dtype)
        assert_equal(quotient(put(top), put(bottom), -2.0), expected, rtol=1e-6)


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
