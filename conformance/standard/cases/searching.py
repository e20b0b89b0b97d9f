"""Searching, sorting and set functions."""

import numpy as np

from ..operands import BLOCK, dense, intact
from ..table import ALL, REAL, Sparse, call, cases


@cases("nonzero", ALL, sparse=Sparse.WORKS)
def _nonzero(draw):
    yield call(draw.spoiled(*BLOCK))
    yield call(draw.edges())
    yield call(draw.among([0], 4, 6))
    yield call(draw.small(0, 6))
    yield call(draw.small()).raising(ValueError)


@cases("searchsorted", REAL)
def _searchsorted(draw):
    keys = draw.spoiled(600)
    ordered = intact(np.sort(keys))
    yield call(ordered, draw.spoiled(*BLOCK))
    yield call(ordered, draw.edges(), side="right")
    yield call(intact(keys), draw.small(9), sorter=dense(np.argsort(keys)))
    yield call(ordered, draw.scalar())
    yield call(draw.small(0), draw.small(3))


def _ordered_edges(draw):
    """Complex numbers that hold NaN have no agreed order."""
    edges = draw.edges()
    return edges[~np.isnan(edges)] if draw.kind == "c" else edges


@cases("sort argsort", REAL)
def _sort(draw):
    yield call(draw.small(*BLOCK))
    yield call(draw.small(*BLOCK), axis=1, descending=True)
    yield call(draw.wide(3000))
    for descending in (False, True):
        yield call(draw.among(_ordered_edges(draw), 3, 40), descending=descending)
    yield call(draw.small(0, 3), axis=0)


@cases("unique_values", ALL, sparse=Sparse.WORKS, signed_zeros=False)
@cases("unique_all unique_counts", ALL, signed_zeros=False)
# Which NaN is which is left open.
@cases("unique_inverse", ALL, signed_zeros=False, summary=lambda x, places: (x, x[places]))
def _unique(draw):
    yield call(draw.small(*BLOCK))
    yield call(draw.wide(4, 6))
    yield call(draw.among(_ordered_edges(draw), 5, 12))
    yield call(draw.small(0, 3))
    yield call(draw.small())


@cases("isin", "iu")
def _isin(draw):
    yield call(draw.spoiled(*BLOCK), draw.small(3))
    yield call(draw.small(4, 6), draw.small(2, 2), invert=True)
    yield call(draw.edges(), draw.edges()[::2])
    yield call(draw.small(4, 6), draw.scalar())
    yield call(draw.scalar(), draw.small(4, 6))
    yield call(draw.small(4, 6), draw.small(0))
