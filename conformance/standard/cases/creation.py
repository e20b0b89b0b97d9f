"""Creation functions, and the functions of dtypes."""

import numpy as np

from ..operands import BLOCK, dense, intact
from ..table import ALL, FLOATING, INTEGER, REAL, Sparse, call, cases


def _any_values(_):
    return ()


@cases("empty", ALL, summary=_any_values)
@cases("ones zeros", ALL)
def _constant(draw):
    for shape in (BLOCK, 5, (), (2, 0)):
        yield call(shape, dtype=draw.dtype)
    yield call((2, 3))
    yield call((2, -3), dtype=draw.dtype).raising(ValueError)


@cases("full", ALL)
def _full(draw):
    yield call(BLOCK, draw.scalar(), dtype=draw.dtype)
    yield call((), draw.scalar())
    for value in draw.edges()[-9:].tolist():
        yield call(3, value, dtype=draw.dtype)


@cases("empty_like", ALL, summary=_any_values, sparse=Sparse.KEEPS)
@cases("ones_like zeros_like", ALL, sparse=Sparse.KEEPS)
def _like(draw, *fill):
    yield call(draw.wide(*BLOCK), *fill)
    yield call(draw.wide(), *fill)
    yield call(draw.wide(0, 2), *fill)
    yield call(draw.mask(2, 3), *fill, dtype=draw.dtype)


@cases("full_like", ALL, sparse=Sparse.KEEPS)
def _full_like(draw):
    yield from _like(draw, draw.scalar())


@cases("arange", REAL)
def _arange(draw):
    for bounds in ((100,), (3, 90, 7), (9, 2, -2), (5, 5), (5, 2)):
        yield call(*bounds, dtype=draw.dtype)
    yield call(1000)
    yield call(0.5, 4, 0.25)
    if draw.kind == "f":
        yield call(-1.5, 2, 0.125, dtype=draw.dtype)


@cases("linspace", FLOATING, ulps=4, normwise=True)
def _linspace(draw):
    stop = draw.scalar() if draw.kind in "fc" else 1000
    yield call(0, stop, 1001, dtype=draw.dtype)
    yield call(stop, 0, 8, dtype=draw.dtype, endpoint=False)
    yield call(2, stop, 1, dtype=draw.dtype)
    yield call(2, stop, 0, dtype=draw.dtype)
    yield call(0, stop, 5)


@cases("eye", ALL)
def _eye(draw):
    yield call(33, dtype=draw.dtype)
    for k in (0, 2, -1, 7, -7):
        yield call(3, 5, k=k, dtype=draw.dtype)
    yield call(0)


@cases("tril triu", ALL, sparse=Sparse.KEEPS)
def _triangle(draw):
    yield call(draw.spoiled(*BLOCK))
    for k in (1, -2, 9, -9):
        yield call(draw.wide(5, 4), k=k)
    yield call(draw.wide(0, 4))


@cases("meshgrid", ALL)
def _meshgrid(draw):
    yield call(draw.wide(600), draw.wide(2))
    yield call(draw.wide(2), draw.wide(3), draw.wide(4), indexing="ij")
    yield call(draw.wide(2), draw.wide(3), draw.wide(4))
    yield call(draw.wide(3))


@cases("asarray", ALL, sparse=Sparse.KEEPS)
def _asarray(draw):
    yield call(draw.wide(*BLOCK), copy=True)
    yield call(draw.wide(4, 6), copy=False)
    yield call(draw.mask(4, 6), dtype=draw.dtype)
    yield call(draw.wide(2, 3).tolist(), dtype=draw.dtype)
    yield call(draw.small(2, 3).tolist())
    yield call(draw.scalar())
    yield call([], dtype=draw.dtype)
    yield call([[1, 2], [3]]).raising(ValueError)


@cases("from_dlpack", ALL)
def _from_dlpack(draw):
    yield call(dense(draw.wide(*BLOCK)))
    yield call(dense(draw.wide(4, 6)), copy=True)


@cases("astype", ALL, sparse=Sparse.KEEPS)
def _astype(draw):
    yield call(draw.wide(*BLOCK), draw.dtype)
    for target in draw.dtypes():
        if draw.kind == "c" and target.kind not in "bc":
            continue
        if draw.kind == "f" and target.kind in "iu":
            # What does not fit has no defined result, and a fill value of NaN would not.
            yield call(intact(abs(draw.small(4, 6) * draw.dtype.type(1.75))), target)
        else:
            yield call(draw.edges()[None], target)


@cases("can_cast result_type", ALL)
def _promotion(draw):
    for other in draw.dtypes():
        if draw.has_float64 or np.result_type(draw.dtype, other) in draw.dtypes():
            yield call(draw.dtype, other)
    yield call(dense(draw.small(2)), draw.dtype)


@cases("isdtype", ALL)
def _isdtype(draw):
    integers = ["signed integer", "unsigned integer", "integral"]
    for kind in ("bool", *integers, "real floating", "complex floating", "numeric"):
        yield call(draw.dtype, kind)
    yield call(draw.dtype, ("bool", "real floating"))
    yield call(draw.dtype, np.dtype("int16"))
    yield call(draw.dtype, "whole").raising(ValueError)


def _float_limits(info):
    limits = (info.eps, info.max, info.min, info.smallest_normal)
    return info.bits, info.dtype, *map(float, limits)


@cases("finfo", FLOATING, summary=_float_limits)
def _finfo(draw, kinds=FLOATING):
    for argument in (draw.dtype, dense(draw.small(2))):
        yield call(argument) if draw.kind in kinds else call(argument).raising(ValueError)


@cases("iinfo", INTEGER, summary=lambda info: (info.bits, info.dtype, info.min, info.max))
def _iinfo(draw):
    yield from _finfo(draw, INTEGER)
