"""Moving data of any dtype as unsigned words, so that one build per width is enough."""

from __future__ import annotations

import math

import numpy as np
from dpnp.tensor import usm_ndarray

from array_api.extend import DType

from .buffers import Buffer, address_of, wrap
from .launch import Launcher, divisor


def widest_word(row_bytes: int, *buffers: Buffer) -> int:
    """Return the most bytes, up to 8, that divide a row and the address of each buffer."""
    return math.gcd(8, row_bytes, *map(address_of, buffers))


def fill_words(fill: object, dtype: DType) -> tuple[int, int]:
    """Return the two 8-byte words that alternate in an array of `fill`."""
    even, odd = np.full(16 // dtype.itemsize, fill, dtype).view(np.int64).tolist()
    return even, odd


def full(run: Launcher, shape: tuple[int, ...], fill: object, dtype: DType) -> Buffer:
    """Return a new array of `fill`."""
    out = run.empty(shape, dtype)
    if out.size:
        words, tail = divmod(out.nbytes, 8)
        tiling = run.tile(words) if words else run.plan.whole(0)
        run("fill", tiling, *fill_words(fill, dtype), tail, out)
    return out


def contiguous(run: Launcher, buffer: Buffer) -> Buffer:
    """Return `buffer` if it is row-major and without gaps, else such a copy."""
    array = buffer.get_array()
    if array.flags.c_contiguous:
        return buffer
    out = run.empty(array.shape, array.dtype)
    if not array.size:
        return out
    memory = array.usm_data
    origin = array._pointer - memory._pointer
    word = math.gcd(8, array.itemsize, origin, memory._pointer)
    parts = array.itemsize // word
    axes = [(parts, 1)]  # Extent and stride in words, from the last axis, merged where they chain.
    for extent, stride in zip(array.shape[::-1], array.strides[::-1], strict=True):
        if axes[-1][0] == 1:
            axes[-1] = (extent, stride * parts)
        elif stride * parts == axes[-1][0] * axes[-1][1]:
            axes[-1] = (axes[-1][0] * extent, axes[-1][1])
        elif extent > 1:
            axes.append((extent, stride * parts))
    table = run.stream.table([(*divisor(extent), stride) for extent, stride in axes])
    allocation = wrap(usm_ndarray((memory.nbytes,), np.uint8, buffer=memory))
    tiling = run.tile(array.size * parts, cost=4)
    run(("copy_strided", f"u{word}"), tiling, allocation, origin // word, table, len(axes), out)
    return out
