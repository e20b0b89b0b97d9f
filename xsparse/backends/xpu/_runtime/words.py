"""Moving data of any dtype as unsigned words, so that one build per width is enough."""

from __future__ import annotations

import math

import numpy as np

from array_api.extend import DType

from .buffers import Buffer, address_of, is_contiguous
from .launch import Launcher


def widest_word(row_bytes: int, *buffers: Buffer) -> int:
    """Return the most bytes, up to 8, that divide a row and the address of each buffer."""
    return math.gcd(8, row_bytes, *map(address_of, buffers))


def fill_words(fill: object, dtype: DType) -> tuple[int, int]:
    """Return the two 8-byte words that alternate in an array of `fill`."""
    even, odd = np.full(16 // dtype.itemsize, fill, dtype).view(np.int64).tolist()
    return even, odd


def full(run: Launcher, shape: tuple[int, ...], fill: complex | np.generic, dtype: DType) -> Buffer:
    """Return a new array of `fill`."""
    return run.generated.call(
        "full", (fill.item() if isinstance(fill, np.generic) else fill,), (shape, dtype)
    )


def copied(run: Launcher, x: Buffer) -> Buffer:
    """Return a contiguous copy."""
    return run.generated.call("copy", (x,))


def contiguous(run: Launcher, x: Buffer) -> Buffer:
    """Return `x` if it is row-major and without gaps, else such a copy."""
    return x if is_contiguous(x) else copied(run, x)


def converted(run: Launcher, x: Buffer, dtype: DType) -> Buffer:
    """Return `x` if it has `dtype`, else a converted copy."""
    return x if x.dtype == dtype else run.generated.call("astype", (x,), (dtype,))
