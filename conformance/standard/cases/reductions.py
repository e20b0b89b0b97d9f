"""Statistical and utility functions, and their forms that skip NaN."""

import math

import numpy as np

from ..operands import BLOCK, intact
from ..table import ALL, FLOATING, NUMERIC, REAL, Sparse, call, cases

SUMMED = {"ulps": 16, "normwise": True, "signed_zeros": False}
_AXES = [
    {},
    {"axis": 0},
    {"axis": -1, "keepdims": True},
    {"axis": (0, 2)},
    {"axis": (-1, 1), "keepdims": True},
    {"axis": ()},
]


def _spoiled(draw, *shape):
    """A complex sum's infinities may turn to NaN on the way, so complex numbers get only NaN."""
    if draw.kind == "c":
        return draw.spoiled(*shape, by=[complex(math.nan, math.nan)])
    return draw.spoiled(*shape)


def over_axes(draw, axes=_AXES):
    yield call(draw.small(*BLOCK), axis=1)
    for options in axes:
        yield call(draw.small(3, 4, 5), **options)
    yield call(_spoiled(draw, 12, 6), axis=1)
    yield call(draw.small(0, 3), axis=1)
    yield call(draw.small())
    yield call(draw.small(4, 6), axis=2).raising(IndexError)
    if draw.dtype == "float32":  # So that the self-test, which keeps to that, has booleans too.
        yield call(draw.mask(4, 70), axis=1).as_extension()


@cases("all any count_nonzero", ALL, sparse=Sparse.WORKS)
@cases("mean", FLOATING, sparse=Sparse.WORKS, **SUMMED)
@cases("nanmean", FLOATING, **SUMMED)
def _with_identity(draw):
    yield from over_axes(draw)
    if draw.kind != "c":
        yield call(draw.small(0, 3), axis=0)


@cases("sum", NUMERIC, sparse=Sparse.WORKS, **SUMMED)
@cases("nansum", NUMERIC, **SUMMED)
def _sum(draw):
    yield from over_axes(draw)
    yield call(draw.small(0, 3), axis=0)
    yield call(draw.wide(40, 6), axis=0)
    yield call(draw.wide(4, 6), axis=0, dtype=draw.dtype)
    yield call(draw.small(4, 6), dtype=np.dtype("complex64"))


def _out_of_range(draw):
    """Lines whose running products stay in range, though those of a part of a line do not."""
    if draw.kind in "fc":
        large = 2.0 ** (np.finfo(draw.dtype).maxexp // 2)
        lines = [[0] + [large] * 299, [large, 1 / large] * 150]
        lines += [[math.inf] + [1 / large] * 299] * (draw.kind == "f")
        factors = np.array(lines, draw.dtype)
        yield call(intact(factors), axis=1).as_extension()
        yield call(intact(factors.T), axis=0).as_extension()


@cases("prod", NUMERIC, sparse=Sparse.WORKS, **SUMMED)
@cases("nanprod", NUMERIC, **SUMMED)
def _prod(draw):
    yield call(draw.small(*BLOCK), axis=1)
    for options in _AXES:
        yield call(draw.among([1, 2, -1], 2, 3, 2), **options)
    yield call(_spoiled(draw, 12, 4), axis=1)
    yield call(draw.small(0, 3), axis=0)
    yield call(draw.wide(4, 6), axis=0, dtype=draw.dtype)
    yield from _out_of_range(draw)


@cases("max min", REAL, sparse=Sparse.WORKS, signed_zeros=False)
@cases("nanmax nanmin", REAL, signed_zeros=False)
def _extreme(draw):
    yield from over_axes(draw)
    yield call(draw.wide(4, 6), axis=0)
    yield call(draw.among(draw.edges(), 20, 2), axis=1)
    yield call(draw.small(0, 3), axis=0).raising(ValueError)


@cases("argmax argmin", REAL, sparse=Sparse.WORKS)
def _place_of_extreme(draw):
    yield from over_axes(draw, [*_AXES[:3], {"keepdims": True}])
    yield call(draw.among(draw.edges(), 20, 2), axis=1)
    yield call(draw.small(0, 3), axis=0).raising(ValueError)


@cases("nanargmax nanargmin", REAL)
def _place_skipping_nan(draw):
    for options in ({"axis": -1}, {}, {"axis": -1, "keepdims": True}):
        yield call(intact(draw.spoiled(*BLOCK, by=[math.nan])), **options)
    if draw.kind == "f":
        yield call(intact(draw.among([math.nan], 2, 3)), axis=1).raising(ValueError)


@cases("std var", "f", sparse=Sparse.WORKS, **SUMMED)
@cases("nanstd nanvar", "f", **SUMMED)
def _spread(draw):
    yield call(draw.small(*BLOCK), axis=1, correction=1)
    for options in _AXES:
        yield call(draw.small(3, 4, 5), **options)
    yield call(draw.spoiled(12, 6, by=[math.nan]), axis=1, correction=0.5)
    if draw.dtype in ("float32", "float64"):  # A sum of squares would cancel to nothing here.
        yield call(draw.small(4, 8) + 4096, axis=1).for_accuracy()


@cases("median nanmedian", "f", sparse=Sparse.WORKS, **SUMMED)
def _median(draw, *q):
    yield call(draw.small(*BLOCK), *q, axis=1)
    for options in _AXES[:5]:
        yield call(draw.small(3, 4, 5), *q, **options)
    yield call(draw.spoiled(12, 6, by=[math.nan]), *q, axis=1)


@cases("quantile nanquantile", "f", sparse=Sparse.WORKS, **SUMMED)
def _quantile(draw):
    yield from _median(draw, 0.25)


@cases("cumulative_prod", NUMERIC, **SUMMED)
def _running_product(draw):
    yield from _running(draw)
    yield from _out_of_range(draw)


@cases("cumulative_sum", NUMERIC, **SUMMED)
def _running(draw):
    yield from _running_without_initial(draw)
    yield call(draw.small(4, 5), axis=1, include_initial=True)
    yield call(draw.small(0), include_initial=True)
    yield call(draw.small(4, 5)).raising(ValueError)


@cases("nancumsum nancumprod", NUMERIC, **SUMMED)
def _running_without_initial(draw):
    yield call(draw.small(*BLOCK), axis=1)
    yield call(intact(draw.among([1, -1], 700)))
    yield call(_spoiled(draw, 12, 4), axis=-1)
    yield call(draw.wide(4, 5), axis=0, dtype=draw.dtype)


@cases("diff", NUMERIC)
def _diff(draw):
    yield call(draw.wide(*BLOCK))
    yield call(draw.small(5, 4), axis=0, n=2)
    yield call(draw.small(3, 4), n=5)
    yield call(draw.small(3, 4), prepend=draw.small(3, 1), append=draw.small(3, 2))
