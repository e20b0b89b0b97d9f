"""What SciPy's methods do with the stored entries alone: an absent zero stays absent."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import array_api as xp
from array_api import Array
from array_api.extend import Shape, handles

from ._arrays import CooArray, SparseArray, assemble, cast_fill
from ._broadcast import broadcast_intersection, with_rank
from ._convert import convert, prune
from ._layout import kind_like, sparse_axes
from ._lookup import blocks_at
from ._pattern import CooPattern, check_grid


@handles("stored_places")
def _stored_places(x: SparseArray) -> SparseArray:
    return assemble(x._pattern, xp.ones_like(x._values, dtype=xp.bool), xp.bool.type(False))


@handles("stored_coordinates")
def _stored_coordinates(x: SparseArray) -> Array:
    return cast("CooArray", convert(x, CooPattern, sparse_axes(x))).indices


@handles("map_stored")
def _map_stored(x: SparseArray, function: Callable[[Array], Array]) -> SparseArray:
    """Apply an elementwise function to the values, and to a fill value other than zero."""
    values, fill = function(x._values), 0
    if x._fill != 0:
        fill = function(xp.asarray(x._fill, device=x.device)).item()
    return assemble(x._pattern, values, cast_fill(fill, values.dtype))


@handles("multiply_stored")
def _multiply_stored(x: SparseArray, other: Array) -> Array:
    """Multiply where `x`, whose fill value is zero, has entries."""
    shape = check_grid(xp.broadcast_shapes(x.shape, other.shape))
    if 0 in shape:
        return x * other
    if not isinstance(other, SparseArray):
        return _times(x if x.shape == shape else xp.broadcast_to(x, shape), other)
    if other._fill != 0 or other.shape == x.shape:
        return x * other
    # The operand that is broadcast scales the other's entries.
    if shape in (x.shape, other.shape):
        product = _times(x, other) if x.shape == shape else _times(other, x)
    else:
        product = _times(_where_both_store(x, other, shape), other)
    return prune(product._pattern, product._values, product._fill)


def _times(x: Array, factor: Array) -> SparseArray:
    assert isinstance(x, SparseArray)
    values = x._values * (blocks_at(factor, x._pattern, x.ndim) if factor.ndim else factor)
    return assemble(x._pattern, values, values.dtype.type(0))


def _where_both_store(x: SparseArray, other: SparseArray, shape: Shape) -> SparseArray:
    """Broadcast `x` to `shape`, but only to the places that the entries of `other` reach too."""
    ndim = len(shape)
    left, right = (convert(with_rank(each, ndim), CooPattern, ndim) for each in (x, other))
    keys = broadcast_intersection(left._pattern, right._pattern, shape)
    pattern = kind_like(x, shape).from_keys(keys, shape)
    return assemble(pattern, blocks_at(left, pattern, ndim), x._fill)
