"""Floating products of stored entries and of copies of the fill value, rounded only at the end."""

from __future__ import annotations

import cmath
import itertools
import math
from collections.abc import Iterator

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import reshaped

from ..ops.gathering import as_rows
from ..ops.reductions import multiply_segments

_PRECISION = 128  # Bits. Each of up to 63 squarings loses one.
_MAX_EXPONENT = 2**55  # No stored entries could make up for more, and 63 of these fit in int64.


def multiply_with_absent(
    rows: Array, offsets: Array, fill: np.generic, absent: Array, most: int
) -> Array:
    """Multiply each segment of `rows` by ``fill ** absent``, where no count exceeds `most`."""
    mantissas = xp.ones(absent.size, dtype=rows.dtype, device=rows.device)
    exponents = xp.zeros_like(absent)
    if fill == 0 or fill != fill:
        mantissas = xp.where(absent > 0, fill, mantissas)
    elif fill != 1:
        # By squaring, since a float would lose the parity of a large count.
        squares = itertools.islice(_squares(complex(fill.item())), most.bit_length())
        for bit, (mantissa, exponent) in enumerate(squares):
            digits = (absent >> bit) & 1
            factor = mantissa if rows.dtype.kind == "c" else mantissa.real
            mantissas = xp.where(digits == 1, mantissas * factor, mantissas)
            exponents = exponents + digits * exponent
    products = multiply_segments(as_rows(rows), offsets, mantissas, exponents)
    return reshaped(products, absent.size, *rows.shape[1:])


def _squares(number: complex) -> Iterator[tuple[complex, int]]:
    """Yield the mantissa and exponent of a number that is not zero, of its square, and so on."""
    if not cmath.isfinite(number):
        yield number, 0
        yield from itertools.repeat((number * number, 0))
    exponent = math.frexp(max(abs(number.real), abs(number.imag)))[1]
    real, imag = (int(math.ldexp(x, _PRECISION - exponent)) for x in (number.real, number.imag))
    while True:
        yield complex(real, imag) / 2**_PRECISION, min(max(exponent, -_MAX_EXPONENT), _MAX_EXPONENT)
        real, imag = real * real - imag * imag, 2 * real * imag
        excess = max(abs(real), abs(imag)).bit_length() - _PRECISION
        real, imag, exponent = real >> excess, imag >> excess, 2 * exponent + excess - _PRECISION
