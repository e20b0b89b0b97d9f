"""Grouping entries by key, and reducing each group."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api._kernels import fusable, primitives, reshaped
from array_api._keys import run_offsets, take_rows
from array_api.backend._primitives import Reduction

# Longer segments are folded in pieces. That keeps the work even, and a float sum accurate.
_PIECE = 256


class Groups(NamedTuple):
    """Equal keys brought together: group ``i`` is ``order[offsets[i]:offsets[i + 1]]``."""

    keys: Array
    order: Array
    offsets: Array


def group_keys(keys: Array, bound: int) -> Groups:
    """Sort keys that are below `bound` and find the distinct ones."""
    if keys.size == 0:
        return Groups(keys, keys, xp.zeros(1, dtype=xp.int64, device=keys.device))
    ordered, order = primitives(keys).sort_keys(keys, bound)
    offsets = run_offsets(ordered)
    if offsets.size <= keys.size:
        ordered = take_rows(ordered, offsets[:-1])
    return Groups(ordered, order, offsets)


@fusable
def lengths(offsets: Array) -> Array:
    """Return the length of each segment."""
    return offsets[1:] - offsets[:-1]


def repeat_rows(x: Array, counts: Array | int) -> Array:
    """Repeat along the first axis, by counts that are known to be valid."""
    repeated = primitives(x).expand(reshaped(x, 1, x.shape[0], math.prod(x.shape[1:])), counts)
    return reshaped(repeated, repeated.shape[1], *x.shape[1:])


def count_up(size: int, like: Array) -> Array:
    """Return the int64 numbers below `size` on the device of `like`."""
    return numbers_below(like.device, size)


@fusable
def numbers_below(device: Device, size: int) -> Array:
    """Return the int64 numbers below `size`."""
    return xp.arange(size, dtype=xp.int64, device=device)


@fusable
def segment_numbers(offsets: Array) -> Array:
    """Return the segment that each row is in. The int64 offsets start at zero."""
    return repeat_rows(count_up(offsets.size - 1, offsets), lengths(offsets))


@fusable
def ranges(starts: Array, counts: Array, step: int = 1) -> tuple[Array, Array]:
    """Chain ``starts[i] + step * arange(counts[i])``. Return that, and where each range begins."""
    offsets = primitives(counts).prefix_sum(counts)
    bases = repeat_rows(starts - offsets[:-1] * step, counts)
    return bases + count_up(bases.size, bases) * step, offsets


@fusable
def reduce_segments(rows: Array, offsets: Array, reduction: Reduction) -> Array:
    """Reduce ``rows[offsets[i]:offsets[i + 1]]`` along the first axis, in `rows`' own dtype."""
    wide = accumulator(rows.dtype)
    flat = reshaped(xp.astype(rows, wide, copy=False), rows.shape[0], math.prod(rows.shape[1:]))
    initial = wide.type(identity(reduction, rows.dtype))
    fold = primitives(rows).segment_reduce
    while flat.shape[0] > _PIECE and primitives(rows).extrema(lengths(offsets))[1] > _PIECE:
        starts, offsets = ranges(offsets[:-1], (lengths(offsets) + (_PIECE - 1)) // _PIECE, _PIECE)
        end = xp.full(1, flat.shape[0], dtype=xp.int64, device=rows.device)
        flat = fold(flat, xp.concat([starts, end]), reduction, initial)
    reduced = xp.astype(fold(flat, offsets, reduction, initial), rows.dtype, copy=False)
    return reshaped(reduced, offsets.size - 1, *rows.shape[1:])


def accumulator(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the dtype that sums and products of `dtype` are formed in."""
    if dtype.kind in "fc":
        return np.promote_types(dtype, np.float32)
    return np.dtype(np.uint64 if dtype == np.uint64 else np.int64)


def identity(reduction: Reduction, dtype: np.dtype[Any]) -> np.generic:
    """Return the result of reducing nothing."""
    if reduction in ("sum", "prod"):
        value: float = reduction == "prod"
    elif dtype.kind == "b":
        value = reduction == "min"
    elif dtype.kind == "f":
        value = math.inf if reduction == "min" else -math.inf
    else:
        value = np.iinfo(dtype).max if reduction == "min" else np.iinfo(dtype).min
    return dtype.type(value)  # type: ignore[no-any-return]
