"""Subscripts, assignment, and the functions that select by index or mask."""

import operator

import numpy as np

from ..operands import BLOCK, dense
from ..table import ALL, Sparse, call, cases

_SHAPE = (4, 5, 6)
_BASIC = [
    np.s_[1],
    np.s_[-1, 2, 3],
    np.s_[1:3],
    np.s_[::-1, 1::2, 4:0:-3],
    np.s_[..., 2],
    np.s_[:, None, -2, ...],
    np.s_[3:1],
    np.s_[-99:99, :, 2:],
    np.s_[...],
    np.s_[()],
]


def _fancy(draw):
    """Keys with arrays, none of which names an element twice."""
    rows = dense([2, -1, 0])
    yield dense(draw.mask(*_SHAPE))
    yield dense(draw.mask(4))
    yield dense(np.zeros((4, 5), bool))
    yield np.s_[:, dense(draw.mask(5, 6))]
    yield rows
    yield np.s_[..., dense([[5, 0], [1, -3]], "int32")]
    yield rows, dense([0, 4, 1], "uint8"), dense([-6, 5, 3])
    yield dense([[0], [3]]), dense([1, 2, 4]), 2
    yield np.s_[rows, 1:4, dense([1, 1, 2])]
    yield dense([], "int64")
    yield dense(1)
    yield dense(True)


def _bad_keys(draw):
    yield from (4, np.s_[0, -6], np.s_[0, 0, 0, 0], np.s_[..., ...], 1.0)
    yield from (dense([0, 4]), np.s_[:, dense([-6])], dense(draw.mask(5)), dense([1], "float32"))


@cases("__getitem__", ALL, method=operator.getitem, sparse=Sparse.WORKS)
def _getitem(draw):
    yield call(draw.wide(*BLOCK), np.s_[:, 1:, ::2]).owing(Sparse.KEEPS)
    yield call(draw.wide(*BLOCK), dense(draw.mask(*BLOCK)))
    yield call(draw.wide(*BLOCK), np.s_[:, :, draw.index(71, 200)]).owing(Sparse.KEEPS)
    for key in (*_BASIC, *_fancy(draw)):
        yield call(draw.wide(*_SHAPE), key)
    yield call(draw.wide(4, 6), draw.mask(4, 6))
    yield call(draw.wide(4, 6), (draw.index(4, 9), draw.index(6, 9)))
    yield call(draw.wide(), None)
    for key in _bad_keys(draw):
        yield call(draw.wide(*_SHAPE), key).raising(IndexError)


def _assigned(x, key, value):
    x[key] = value
    return x


@cases("__setitem__", ALL, method=_assigned, mutates=True, sparse=Sparse.KEEPS)
def _setitem(draw):
    mask = draw.mask(*BLOCK)
    yield call(draw.wide(*BLOCK), dense(mask), dense(draw.wide(mask.sum())))
    for key in (*_BASIC, *_fancy(draw)):
        shape = np.empty(_SHAPE)[key].shape
        yield call(draw.wide(*_SHAPE), key, dense(draw.wide(*shape)))
        yield call(draw.wide(*_SHAPE), key, draw.scalar())
    yield call(draw.wide(*_SHAPE), dense([3, 1]), dense(draw.wide(5, 1)))
    yield call(draw.wide(4, 6), dense(draw.index(4, 300)), dense(draw.wide(300, 6)))  # Last wins.
    for key in _bad_keys(draw):
        yield call(draw.wide(*_SHAPE), key, draw.scalar()).raising(IndexError)
    yield call(draw.wide(4, 6), 0, dense(draw.wide(5))).raising(ValueError)


@cases("take index_select", ALL, sparse=Sparse.KEEPS)
def _take(draw):
    yield call(draw.wide(*BLOCK), draw.index(71, 90), axis=-1)
    yield call(draw.wide(4, 6), draw.index(4, 7, dtype="int32"), axis=0)
    yield call(draw.wide(3, 4, 5), draw.index(4, 2), axis=1)
    yield call(draw.wide(9), draw.index(9, 4))
    yield call(draw.wide(4, 6), draw.index(4, 0), axis=0)
    yield call(draw.wide(4, 6), dense([0, 4]), axis=0).raising(IndexError)


@cases("take_along_axis", ALL)
def _take_along_axis(draw):
    yield call(draw.wide(*BLOCK), draw.index(71, 3, 5, 9))
    yield call(draw.wide(4, 6), draw.index(4, 2, 6, dtype="int32"), axis=0)
    yield call(draw.wide(4, 6), draw.index(6, 1, 3), axis=1)
    yield call(draw.wide(2, 6), dense([[0], [6]]), axis=1).raising(IndexError)


@cases("masked_select", ALL, sparse=Sparse.WORKS)
def _masked_select(draw):
    yield call(draw.wide(*BLOCK), draw.mask(*BLOCK))
    yield call(draw.wide(4, 6), dense(draw.mask(6)))
    yield call(draw.wide(4, 6), dense(np.zeros((4, 6), bool)))
