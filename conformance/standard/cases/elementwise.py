"""Elementwise functions: ordinary values, special values, broadcasting, scalars and promotion."""

import itertools

import numpy as np

from ..operands import BLOCK, intact
from ..table import ALL, BITS, FLOATING, INTEGER, NUMERIC, REAL, Sparse, call, cases

# OpenCL, which is the least exact of the devices' maths libraries, allows pow 16 ulps.
ROUNDED, TRANSCENDENTAL = 4, 16
# An extent of zero meets one of one, on each side, while the other operand has to grow.
_EMPTY_BROADCASTS = [((1, 2, 71), (0, 1, 71)), ((0, 1, 71), (1, 2, 71)), ((4, 1), (1, 0))]


def elementwise(names, kinds, **traits):
    return cases(names, kinds, sparse=Sparse.KEEPS, elementwise=True, **traits)


def _finite(values):
    return values[np.isfinite(values)]


@elementwise("negative positive conj real round", NUMERIC)
@elementwise("isfinite isinf isnan", NUMERIC)
@elementwise("abs", NUMERIC, ulps=ROUNDED)
@elementwise("ceil floor trunc", REAL)
@elementwise("imag", "c")
@elementwise("signbit", "f")
@elementwise("bitwise_invert", BITS)
@elementwise("logical_not", "b")
@elementwise("sqrt", FLOATING, ulps=ROUNDED)
@elementwise("log log2 log10 acos acosh", FLOATING, ulps=TRANSCENDENTAL, logarithmic=True)
@elementwise("exp sin cos tan sinh cosh tanh", FLOATING, ulps=TRANSCENDENTAL)
@elementwise("asin atan asinh atanh", FLOATING, ulps=TRANSCENDENTAL)
def unary(draw, keep=np.asarray):
    yield call(draw.wide(*BLOCK))
    yield call(keep(draw.edges())[None])
    yield call(draw.wide())
    yield call(draw.wide(0, 3))
    if draw.kind in "fc":  # Near zero, a careless formula cancels.
        yield call(draw.wide(4, 9) / 1024)


@elementwise("square", NUMERIC, ulps=ROUNDED)
@elementwise("sign", NUMERIC, ulps=ROUNDED, signed_zeros=False)
@elementwise("reciprocal", FLOATING, ulps=ROUNDED)
def _unary_open_at_complex_infinity(draw):
    """The standard leaves complex arithmetic on infinities and NaN to the implementation."""
    yield from unary(draw, lambda x: _finite(x[x != 0]) if draw.kind == "c" else x)


@elementwise("expm1 log1p", FLOATING, ulps=TRANSCENDENTAL)
def _exact_near_zero(draw):
    if draw.kind == "c":  # NumPy's own complex forms lose digits near zero.
        yield call(draw.small(*BLOCK) + draw.dtype.type(0.5 + 0.25j))
        yield call(draw.edges()[None])
        return
    yield from unary(draw)


def pairs(draw, left, right, edges=None):
    """Calls of a function of two operands, which `left` and `right` draw given a source."""
    yield call(left(draw)(*BLOCK), right(draw)(*BLOCK))
    first, second = edges or (draw.edges(), draw.edges())
    yield call(*map(intact, np.meshgrid(first, second, indexing="ij")))
    yield call(left(draw)(4, 1, 6), right(draw)(5, 1))
    yield call(left(draw)(4, 6), draw.scalar())
    yield call(draw.scalar(), right(draw)(4, 6))
    yield call(left(draw)(4, 6), right(draw)())
    yield call(left(draw)(0, 6), right(draw)(6))
    for first, second in _EMPTY_BROADCASTS:
        yield call(left(draw)(*first), right(draw)(*second))
    yield call(left(draw)(4, 6), right(draw.partner())(4, 6))
    yield call(left(draw)(4, 6), right(draw)(4, 5)).raising(ValueError)


def _wide(draw):
    return draw.wide


def _small(draw):
    return draw.small


@elementwise("add subtract", NUMERIC)
@elementwise("copysign", "f")
@elementwise("maximum minimum", REAL, signed_zeros=False)
@elementwise("atan2 hypot", "f", ulps=TRANSCENDENTAL)
@elementwise("logaddexp", "f", ulps=TRANSCENDENTAL, normwise=True)
@elementwise("bitwise_and bitwise_or bitwise_xor", BITS)
def binary(draw):
    yield from pairs(draw, _wide, _wide)


@elementwise("nextafter", "f")
def _nextafter(draw):
    # NumPy would find the neighbours of wide integers in float64.
    if draw.has_float64 or draw.kind not in "iu":
        yield from binary(draw)


@elementwise("equal not_equal", ALL)
@elementwise("less less_equal greater greater_equal", REAL)
def comparison(draw):
    yield from pairs(draw, _small, _small)


@elementwise("logical_and logical_or logical_xor", "b")
def _logic(draw):
    yield from comparison(draw)
    for number in (2, 256, 0.5, np.nan):  # All true, though none is 1 when cast to a byte.
        yield call(draw.small(4, 6), number).as_extension()
        yield call(number, draw.small(4, 6)).as_extension()


@elementwise("multiply", NUMERIC, ulps=ROUNDED)
def product(draw):
    edges = _finite(draw.edges()) if draw.kind == "c" else draw.edges()
    yield from pairs(draw, _wide, _wide, (edges, edges))


@elementwise("divide", FLOATING, ulps=ROUNDED)
def quotient(draw):
    edges = draw.edges()
    finite = _finite(edges)
    yield from pairs(
        draw, _wide, _wide, (finite, finite[finite != 0]) if draw.kind == "c" else None
    )


@elementwise("floor_divide remainder", REAL)
def whole_quotient(draw):
    source = _small if draw.kind == "f" else _wide
    yield from pairs(draw, source, source)


@elementwise("pow", NUMERIC, ulps=2 * TRANSCENDENTAL)
def power(draw):
    def exponents(draw):
        return draw.wide if draw.kind == "f" else lambda *shape: draw.among(range(5), *shape)

    edges = draw.edges()
    if draw.kind == "c":
        edges = _finite(edges[(edges.real != 0) & (edges.imag != 0)])
    powers = np.array([0, 1, 2, 7, 65], draw.dtype) if draw.kind in "iu" else edges
    yield from pairs(draw, _wide, exponents, (edges, powers))
    if draw.kind == "i":
        yield call(draw.small(4, 6), intact(draw.among([-1], 4, 6))).raising(ValueError)


@elementwise("bitwise_left_shift bitwise_right_shift", INTEGER)
def shift(draw):
    def counts(draw):
        return lambda *shape: draw.among(range(8), *shape)

    bits = 8 * draw.dtype.itemsize
    yield from pairs(draw, _wide, counts, (draw.edges(), draw.among([0, 1, bits - 1, bits], 12)))


@elementwise("where", ALL)
def _where(draw):
    yield call(draw.mask(*BLOCK), draw.wide(*BLOCK), draw.wide(*BLOCK))
    yield call(draw.mask(4, 1), draw.spoiled(4, 6), draw.spoiled(6))
    yield call(draw.mask(4, 6), draw.wide(4, 6), draw.scalar())
    for shapes in itertools.permutations([(30,), (1, 30), (4, 30)]):  # Two grow along one axis.
        yield call(draw.mask(*shapes[0]), draw.wide(*shapes[1]), draw.wide(*shapes[2]))
    yield call(draw.mask(4, 6), draw.scalar(), draw.wide(4, 6))
    yield call(draw.mask(4, 6), draw.wide(4, 6), draw.partner().wide(4, 6))
    yield call(draw.mask(0, 6), draw.wide(6), draw.wide())
    for first, second in _EMPTY_BROADCASTS:
        yield call(draw.mask(*first), draw.wide(*first), draw.wide(*second))


@elementwise("clip", REAL, signed_zeros=False)
def _clip(draw):
    yield call(draw.spoiled(*BLOCK), min=1, max=2)
    yield call(draw.spoiled(4, 6), max=1)
    yield call(draw.spoiled(4, 6), min=draw.spoiled(4, 6))
    yield call(draw.wide(4, 6), min=draw.among([0, 1], 6), max=draw.among([2, 3], 4, 1))
    yield call(draw.wide(30), min=draw.among([0, 1], 4, 30), max=draw.among([2, 3], 30))
    yield call(draw.wide(0, 1, 6), min=draw.wide(1, 1, 6))
    yield call(draw.wide(4, 6))
