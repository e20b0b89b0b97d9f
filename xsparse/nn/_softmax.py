"""Softmax over the stored entries of a sparse array."""

from __future__ import annotations

from collections.abc import Callable

from numpy.lib.array_utils import normalize_axis_index

import array_api as xp
from array_api import Array
from array_api.extend import as_integer, recorded

from ..ops.reductions import Reduction
from ..sparse import SparseArray
from ..sparse.internal import assemble, group_entries
from ._floats import as_float, check_float, widened
from ._vjp import gradient_for, gradient_of, stored_like


@recorded
def softmax(a: SparseArray, axis: int = -1) -> SparseArray:
    """Take the softmax of the stored entries along an axis, as if the others were minus infinity.

    Parameters
    ----------
    a
        COO or CSR of floats. A stored zero is an entry like any other. The fill value is not read.
    axis
        A sparse axis or a dense one.

    Returns
    -------
    SparseArray
        On the coordinates of `a`, with its dtype and the fill value zero.

    Raises
    ------
    TypeError
        If `a` is not a sparse array of floats.
    ValueError
        If `axis` is out of range.

    Notes
    -----
    Time and memory follow the stored values. Any sparse axis but the last may take a sort.

    Examples
    --------
    >>> a = xs.coo([[0, 0, 1], [0, 2, 1]], [7.0, 7.0, -3.0], (2, 3))
    >>> xs.to_numpy(xs.nn.softmax(a))
    array([[0.5, 0. , 0.5],
           [0. , 1. , 0. ]])
    """
    if not isinstance(a, SparseArray):
        given = "a dense array" if isinstance(a, Array) else type(a).__name__
        raise TypeError(f"a must be sparse, got {given}; make one with xs.to_coo or xs.to_csr")
    check_float("a", a)
    scores, along = widened(a._values), _reducer(a, axis)
    powers = xp.exp(scores - along(scores, "max"))
    return assemble(a._pattern, as_float(powers / along(powers, "sum"), a.dtype), a.dtype.type(0))


@gradient_of(softmax)
def _gradient(upstream: Array, result: SparseArray, a: SparseArray, axis: int) -> list[Array]:
    shares = widened(result._values)
    scaled = widened(stored_like(upstream, result)) * shares
    return [gradient_for(a, scaled - shares * _reducer(a, axis)(scaled, "sum"))]


def _reducer(a: SparseArray, axis: int) -> Callable[[Array, Reduction], Array]:
    """Make a function that gives each stored value the reduction of its line along `axis`."""
    axis = normalize_axis_index(as_integer(axis, "axis"), a.ndim)
    if not a._values.size:
        return lambda values, _: values
    if (dense := axis - len(a._pattern.grid)) >= 0:
        return lambda values, how: getattr(xp, how)(values, axis=1 + dense, keepdims=True)
    groups = group_entries(a, (axis,))
    return lambda values, how: groups.spread(groups.fold(values, how))
