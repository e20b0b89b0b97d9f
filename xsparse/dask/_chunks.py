"""Bringing operands to Dask arrays whose chunks suit an operation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import dask
import dask.array as da
from numpy.typing import ArrayLike

import array_api as xp
from array_api import Array, Device

Operand: TypeAlias = "da.Array | Array | ArrayLike"


def as_lazy(*operands: Operand) -> list[da.Array]:
    """Return Dask arrays of xsparse chunks. NumPy data goes to the device of the others."""
    for each in operands:
        if hasattr(each, "to_dask_array"):
            raise TypeError(f"expected an array, got {each}; pass its .values or .to_dask_array()")
    forms = (each._meta if isinstance(each, da.Array) else each for each in operands)
    device = next((form.device for form in forms if isinstance(form, Array)), None)
    return [_lazy(each, device) for each in operands]


def check_known(x: da.Array, name: str) -> None:
    """Raise unless the lengths of `x`'s chunks are known."""
    if math.isnan(sum(x.shape)):
        raise ValueError(f"{name} has shape {x.shape}; call its compute_chunk_sizes() first")


def rechunked(x: da.Array, chunks: object) -> da.Array:
    """Rechunk by tasks. On a cluster Dask might choose ``p2p``, which moves only plain buffers."""
    return x.rechunk(chunks, method="tasks")


def broadcast(*arrays: da.Array) -> Sequence[da.Array]:
    """Give arrays one shape and the same chunks, rechunking as `rechunked` does."""
    with dask.config.set({"array.rechunk.method": "tasks"}):
        return tuple(da.broadcast_arrays(*arrays))


def in_row_major_chunks(x: da.Array) -> da.Array:
    """Rechunk `x` so that the chunks, in order, hold its elements in row-major order.

    They stay about as large: trailing axes become whole for as long as they fit, the next axis is
    cut, and the ones before it go one at a time.
    """
    room, chunks = max(math.prod(x.chunksize), 1), []
    for extent in reversed(x.shape):
        chunks.append(min(extent, room) or 1)
        room = max(room // max(extent, 1), 1)
    last_cut = max((axis for axis, count in enumerate(x.numblocks) if count > 1), default=0)
    in_order = all(extent <= 1 for extent in x.chunksize[:last_cut])
    return x if in_order else rechunked(x, tuple(reversed(chunks)))


def _lazy(x: Operand, device: Device | None) -> da.Array:
    if not isinstance(x, da.Array):
        return da.from_array(x if isinstance(x, Array) else xp.asarray(x, device=device), chunks=-1)
    if isinstance(x._meta, Array):
        return x
    meta = xp.asarray(x._meta, device=device)
    return x.map_blocks(xp.asarray, device=meta.device, meta=meta)
