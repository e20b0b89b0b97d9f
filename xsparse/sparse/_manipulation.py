"""Reshaping, permuting, broadcasting, flipping and rolling sparse arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import array_api as xp
from array_api import Array
from array_api.extend import handles, reshaped

from ..ops.gathering import take_rows
from ..ops.keys import regrid, row_major
from ..ops.ordering import sort_keys
from ..ops.segments import count_up
from ._arrays import SparseArray, assemble, lazy_copy, returns_copy, transpose_later, view_of
from ._broadcast import broadcast_keys, with_rank
from ._creation import without_entries
from ._layout import coordinate, is_balanced, kind_like, rebuilt, reordered, sparse_axes, widened
from ._lookup import blocks_at
from ._pattern import CsrPattern, check_grid


@handles("reshape")
def _reshape(x: SparseArray, *, shape: tuple[int, ...], copy: bool | None) -> SparseArray:
    view = _reshaped(x, shape)
    if copy is False:
        return view.with_values(xp.reshape(x.values, view._values.shape, copy=False))
    return lazy_copy(view)


def _reshaped(x: SparseArray, shape: tuple[int, ...]) -> SparseArray:
    if shape == x.shape:
        return x
    if x.size == 0:
        return rebuilt(x, count_up(0, x), shape, xp.empty(0, dtype=x.dtype, device=x.device))
    if x.format == "csr" and len(shape) in (2, 3) and shape[-1] == x.shape[-1]:
        return view_of(x, CsrPattern(x._pattern.segments(), shape), x._values)
    # Blocks stay dense from the first boundary between axes that both shapes have.
    old, new = x.ndim, len(shape)
    for before, after in itertools.product(range(sparse_axes(x), x.ndim), range(len(shape))):
        if math.prod(x.shape[:before]) == math.prod(shape[:after]):
            old, new = before, after
            break
    x = widened(x, old)
    values = reshaped(x._values, x.nnz, *shape[new:])
    if (grid := shape[:new]) == x._pattern.grid:
        return view_of(x, x._pattern, values)
    return view_of(x, kind_like(x, grid).from_keys(x._pattern.keys(), grid), values)


@handles("permute_dims")
def _permute_dims(x: SparseArray, *, axes: tuple[int, ...]) -> SparseArray:
    if axes == (1, 0):
        if (source := x._source) is not None:
            return lazy_copy(source)
        if sparse_axes(x) == 2 and is_balanced(x):
            return transpose_later(lazy_copy(x))
    split = next(n for n in range(sparse_axes(x), x.ndim + 1) if max(axes[:n], default=-1) < n)
    x = widened(x, split)
    values = xp.permute_dims(x._values, (0, *(axis - split + 1 for axis in axes[split:])))
    leading, old = axes[:split], x._pattern.grid
    if list(leading) == sorted(leading):
        return lazy_copy(view_of(x, x._pattern, values))

    def keys_over(chosen: tuple[int, ...], keys: Array) -> Array:
        weights = dict(zip(chosen, row_major(tuple(old[axis] for axis in chosen)), strict=True))
        return regrid(keys, old, tuple(weights.get(axis, 0) for axis in range(split)))

    # The sort is stable, so trailing axes that keep their order need no sorting.
    moved = leading[: max(n for n in range(1, split) if leading[n - 1] > leading[n])]
    keys = x._pattern.keys()
    _, order = sort_keys(keys_over(moved, keys), math.prod(old[a] for a in moved))
    grid = tuple(old[axis] for axis in leading)
    return rebuilt(x, keys_over(leading, take_rows(keys, order)), grid, take_rows(values, order))


@handles("broadcast_to")
def _broadcast_to(x: SparseArray, *, shape: tuple[int, ...]) -> SparseArray:
    if shape == x.shape:
        return lazy_copy(x)
    small = with_rank(x, len(shape))._pattern
    grid = check_grid(shape)[: len(small.grid)]
    if 0 in shape:
        return without_entries(kind_like(x, grid), shape, len(grid), x._fill, x.device)
    pattern = kind_like(x, grid).from_keys(broadcast_keys(small.keys(), small.grid, grid), grid)
    values = blocks_at(x, pattern, len(shape))
    if values.shape[1:] != shape[len(grid) :]:
        values = xp.broadcast_to(values, (pattern.nnz, *shape[len(grid) :])).copy()
    return assemble(pattern, values, x._fill)


@handles("tile")
def _tile(x: SparseArray, *, repetitions: tuple[int, ...]) -> Array:
    spaced = xp.reshape(x, [each for extent in x.shape for each in (1, extent)])
    pairs = list(zip(repetitions, x.shape, strict=True))
    tiled = xp.broadcast_to(spaced, [each for pair in pairs for each in pair])
    return xp.reshape(tiled, [count * extent for count, extent in pairs])


@handles("flip")
@returns_copy
def _flip(x: SparseArray, *, axis: tuple[int, ...]) -> SparseArray:
    x = view_of(x, x._pattern, xp.flip(x._values, axis=_block_axes(x, axis)))
    return _moved(x, axis, lambda at, each: (x.shape[each] - 1) - at)


@handles("roll")
@returns_copy
def _roll(x: SparseArray, *, shift: tuple[int, ...], axis: tuple[int, ...]) -> SparseArray:
    if dense := _block_axes(x, axis):
        values = xp.roll(x._values, shift[len(axis) - len(dense) :], axis=dense)
        x = assemble(x._pattern, values, x._fill)
    # Subtracting the complement cannot overflow, as adding the shift could.
    back = {each: x.shape[each] - step for each, step in zip(axis, shift, strict=True)}
    return _moved(x, axis, lambda at, each: (at - back[each]) % x.shape[each])


def _block_axes(x: SparseArray, axes: tuple[int, ...]) -> tuple[int, ...]:
    """Return where those of sorted `axes` that are dense lie in the values."""
    return tuple(axis - sparse_axes(x) + 1 for axis in axes if axis >= sparse_axes(x))


def _moved(
    x: SparseArray, axes: tuple[int, ...], move: Callable[[Array, int], Array]
) -> SparseArray:
    """Give the entries other coordinates along those of `axes` that are sparse."""
    grid = x._pattern.grid
    if all(axis >= len(grid) for axis in axes):
        return x
    keys = x._pattern.keys()
    for axis in axes:
        if axis < len(grid):
            at = coordinate(keys, grid, axis)
            keys = keys + (move(at, axis) - at) * row_major(grid)[axis]
    moved = reordered(x, keys, grid, x._values)
    return view_of(x, moved._pattern, x._values) if moved._values is x._values else moved
