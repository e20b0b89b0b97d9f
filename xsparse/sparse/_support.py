"""Where an elementwise function of broadcast operands can differ from its fill value."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeGuard

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import Scalar, Shape

from ..ops.comparison import places_unlike
from ..ops.gathering import take_rows
from ._arrays import SparseArray, cast_fill
from ._broadcast import broadcast_intersection, broadcast_keys, with_rank
from ._convert import convert, sparsify
from ._growth import check_growth, is_growth, storage
from ._layout import refilled, same_fill, sparse_axes
from ._lookup import unbroadcast
from ._pattern import CooPattern, Pattern, unite

Function: TypeAlias = Callable[..., Array]
Operand: TypeAlias = Array | Scalar | None

_ADVICE = {
    "divide": "To leave those entries absent, divide by xs.where(d == 0, 1, d) in place of d",
    "multiply": (
        "To leave those entries absent, multiply by xs.where(xs.isfinite(d), d, 0), or for a dense "
        "d write x.multiply(d)"
    ),
}
_STORED_ONLY = (
    "To work at the stored entries of x alone, replace the other operand d by "
    "xs.sparse_mask(xs.broadcast_to(xs.to_dense(d), x.shape), x)"
)


class _BroadcastKeys(NamedTuple):
    """Keys in a smaller grid, each of which stands for all the positions that it broadcasts to."""

    keys: Array
    grid: Shape

    def elements(self, shape: Shape) -> int:
        return self.keys.size * math.prod(shape) // max(math.prod(self.grid), 1)


def is_dense(x: object) -> TypeGuard[Array]:
    """Tell whether an operand is a dense array with axes. A 0-d one counts as a scalar."""
    return isinstance(x, Array) and not isinstance(x, SparseArray) and x.ndim > 0


def with_cheaper_fill(
    function: Function, operands: Sequence[Operand], shape: Shape, fill: np.generic
) -> tuple[Operand, ...] | None:
    """Give a broadcast operand another fill value, if most of its entries would spread otherwise.

    A row that stores every divisor has no zero, though its fill value says ``0 / 0``.
    """
    for at, x in enumerate(operands):
        if not isinstance(x, SparseArray) or x.shape == shape or 2 * x._values.size <= x.size:
            continue
        if any(map(is_dense, operands)):
            break
        given = storage(*(x for x in operands if isinstance(x, Array)))
        spread = x._values.size * (math.prod(shape) // x.size)
        # Other libraries take only a fill value of zero, so that is given up only to avoid growth.
        if fill == 0 and not is_growth(spread, given):
            continue
        alone = xp.reshape(_against_fills(function, operands, at), -1)
        if 2 * places_unlike(alone, cast_fill(fill, alone.dtype)).size <= x.size:
            continue
        outcomes, counts = xp.unique_counts(alone)
        if 2 * int(xp.max(counts)) > x.size:
            place = xp.argmax(alone == outcomes[xp.argmax(counts)])
            value = cast_fill(xp.reshape(x._values, -1)[place].item(), x.dtype)
            if not same_fill(value, x._fill):
                other = convert(
                    refilled(x, sparse_axes(x), value), type(x._pattern), sparse_axes(x)
                )
                return (*operands[:at], other, *operands[at + 1 :])
    return None


def support(
    function: Function,
    operands: Sequence[Operand],
    kind: type[Pattern],
    shape: Shape,
    sparse_dim: int,
    fill: np.generic,
) -> Pattern:
    """Return a pattern outside which the result is `fill`."""
    grid, has_dense = shape[:sparse_dim], any(map(is_dense, operands))
    sparse = {at: x for at, x in enumerate(operands) if isinstance(x, SparseArray)}
    if function is xp.where and 0 in sparse and (has_dense or sparse[0].shape == shape):
        # The side that the condition's fill does not pick matters only at the condition's entries.
        sparse.pop(2 if sparse[0]._fill else 1, None)
    aligned = {at: _with_axes(x, len(shape), sparse_dim) for at, x in sparse.items()}
    whole = [x._pattern for x in aligned.values() if x._pattern.grid == grid]
    small = {at: x for at, x in aligned.items() if x._pattern.grid != grid}

    if has_dense:
        parts = [broadcast_keys(x._pattern.keys(), x._pattern.grid, grid) for x in small.values()]
        forced = _forced_by_dense(function, operands, len(shape), sparse_dim, fill)
    else:
        # Broadcast only the entries that change an absent one, so that a product stays small.
        beside = [aligned.get(at, x) for at, x in enumerate(operands)]
        forced = [
            _keys_unlike(x, _against_fills(function, beside, at), fill) for at, x in small.items()
        ]
        parts = []
    if forced := [each for each in forced if each.keys.size]:
        arrays = (unbroadcast(x, x.ndim) if is_dense(x) else x for x in operands)
        cause = f"{function.__name__} of an absent entry and a broadcast value is not {fill}"
        check_growth(
            sum(each.elements(shape) for each in forced),
            storage(*(x for x in arrays if isinstance(x, Array))),
            cause,
            _ADVICE.get(function.__name__, _STORED_ONLY),
        )
    if not has_dense:
        pairs = itertools.combinations(small.values(), 2)
        parts = [
            broadcast_intersection(left._pattern, right._pattern, grid) for left, right in pairs
        ]
    parts += [broadcast_keys(*each, grid) for each in forced]
    if whole and not parts and type(whole[0]) is kind and all(x is whole[0] for x in whole):
        return whole[0]
    parts += [pattern.keys() for pattern in whole]
    nothing = xp.empty(0, dtype=xp.int64, device=next(iter(sparse.values())).device)
    return kind.from_keys(functools.reduce(unite, parts) if parts else nothing, grid)


def _with_axes(x: SparseArray, ndim: int, sparse_dim: int) -> SparseArray:
    x = with_rank(x, ndim)
    return x if sparse_axes(x) == sparse_dim else convert(x, CooPattern, sparse_dim)


def _against_fills(function: Function, operands: Sequence[Operand], at: int) -> Array:
    """Apply `function` to one operand's values, where the others store nothing."""
    x = operands[at]
    assert isinstance(x, SparseArray)
    given = [_fill_array(each) if isinstance(each, SparseArray) else each for each in operands]
    return function(*given[:at], x._values, *given[at + 1 :])


def _keys_unlike(x: SparseArray, alone: Array, fill: np.generic) -> _BroadcastKeys:
    places = places_unlike(alone, cast_fill(fill, alone.dtype))
    return _BroadcastKeys(take_rows(x._pattern.keys(), places), x._pattern.grid)


def _forced_by_dense(
    function: Function, operands: Sequence[Operand], ndim: int, sparse_dim: int, fill: np.generic
) -> list[_BroadcastKeys]:
    """Find where a dense operand changes an absent entry, as NaN does in a product."""
    if function.__name__ not in _ADVICE:
        return []
    arrays = [x for x in operands if isinstance(x, Array)]
    given = (_fill_array(x) if isinstance(x, SparseArray) else unbroadcast(x, ndim) for x in arrays)
    background = function(*given)
    found = sparsify(background, CooPattern, sparse_dim, cast_fill(fill, background.dtype))._pattern
    return [_BroadcastKeys(found.keys(), found.grid)]


def _fill_array(x: SparseArray) -> Array:
    return xp.asarray(x._fill, device=x.device)
