"""Selection by mask, by index and by count: count, allocate, fill."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import handles, put_off, reshaped

from ..ops.comparison import rows_differ
from ..ops.gathering import expand, gather
from ..ops.keys import unravel
from ..ops.scans import extrema
from ..ops.selection import keep_rows, positions

handles("extrema", dense=True)(extrema)


@handles("select_leading", dense=True)
def _select_leading(x: Array, mask: Array) -> Array:
    return keep_rows(reshaped(x, mask.size, *x.shape[mask.ndim :]), reshaped(mask, mask.size))


@handles("nonzero", dense=True)
def _nonzero(x: Array) -> tuple[Array, ...]:
    mask = x if x.dtype == xp.bool else rows_differ(reshaped(x, x.size, 1), x.dtype.type(0))
    keys = positions(reshaped(mask, x.size))
    if x.ndim == 1:
        return (keys,)
    coordinates = unravel(keys, x.shape)
    return tuple(coordinates[axis, :] for axis in range(x.ndim))


@handles("index_select", dense=True)
def take_along(x: Array, index: Array, axis: int) -> Array:
    """Do ``take`` by an index that is known to be valid."""
    return _from_blocks(fused_gather(_to_blocks(x, axis), index), x.shape, axis)


@handles("repeat_interleave", dense=True)
def _repeat_interleave(x: Array, counts: Array | int, axis: int) -> Array:
    return _from_blocks(expand(_to_blocks(x, axis), counts), x.shape, axis)


def fused_gather(blocks: Array, index: Array) -> Array:
    """Do `gather`, so that under `xs.fuse` it joins what follows."""
    later = put_off("gather", blocks, index)
    return gather(blocks, index) if later is None else later


def _to_blocks(x: Array, axis: int) -> Array:
    return reshaped(x, math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))


def _from_blocks(blocks: Array, shape: tuple[int, ...], axis: int) -> Array:
    return reshaped(blocks, *shape[:axis], blocks.shape[1], *shape[axis + 1 :])
