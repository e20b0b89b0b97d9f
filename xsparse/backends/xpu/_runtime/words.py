"""Moving data of any dtype as unsigned words, so that one build per width is enough."""

from __future__ import annotations

import functools
import math

import numpy as np

from array_api.extend import DType

from .buffers import Buffer, address_of, is_contiguous
from .launch import Launcher
from .views import Geometry, Layout, Shape, geometry, layout_of, located, memory_order, strides_in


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


@functools.lru_cache(maxsize=512)
def plan_copy(source: Geometry | None, target: Geometry, parts: int) -> Layout:
    """Go in the target's order. An item is `parts` words."""
    shape, order = target[0], memory_order(target[1])

    def in_words(strides: Shape) -> list[int]:
        return [*(strides[axis] * parts for axis in order), 1]

    old = source and in_words(strides_in(shape, source))
    return layout_of([*(shape[axis] for axis in order), parts], old, in_words(target[1]))


def copy(run: Launcher, x: Buffer, target: Buffer, where: Geometry, skip: int = 0) -> None:
    """Copy `x` to the view `where` that starts `skip` items after the first of `target`."""
    word = math.gcd(8, x.itemsize, address_of(x), address_of(target))
    parts = x.itemsize // word
    layout, (memory, origin) = plan_copy(geometry(x), where, parts), located(target, word)
    tiling = run.tile(math.prod(where[0]) * parts)
    operands = *located(x, word), memory, origin + skip * parts
    run(("copy", f"u{word}"), tiling, layout.forms, layout.table(run), *operands)


def copied(run: Launcher, x: Buffer) -> Buffer:
    """Return a contiguous copy."""
    out = run.empty(x.shape, x.dtype)
    if out.size:
        copy(run, x, out, geometry(out))
    return out


def contiguous(run: Launcher, x: Buffer) -> Buffer:
    """Return `x` if it is row-major and without gaps, else such a copy."""
    return x if is_contiguous(x) else copied(run, x)
