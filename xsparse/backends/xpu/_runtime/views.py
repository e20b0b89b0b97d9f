"""Describing operands to the dense kernels, as `kernels/_views.py` reads them."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import dpnp
import numpy as np
from dpnp.tensor import usm_ndarray

from array_api.extend import DType

from ..kernels import codes
from .buffers import Buffer, Pooled, wrap
from .launch import Launcher, divisor
from .stream import Stream

Shape: TypeAlias = tuple[int, ...]
Geometry: TypeAlias = tuple[Shape, Shape]  # An array's extents and strides.

BUILDS: dict[DType, str] = {
    np.dtype(name): name.replace("u", "i").replace("b", "i")
    for name in ("b1", "i1", "u1", "i4", "u4", "i8", "u8", "f4", "f8")
}
"""The build that computes in each dtype. The rest are rare, and left to dpnp."""

_BYTE = np.dtype(np.uint8)
_SINGLE, _DOUBLE, _INTEGER = struct.Struct("<f4x"), struct.Struct("<d"), struct.Struct("<q")


class Layout(NamedTuple):
    """How the operands of a launch lie. `axes` is empty unless one is strided."""

    forms: int
    axes: tuple[int, ...]

    def table(self, run: Launcher) -> Buffer | None:
        """Return the axes on the device."""
        return _table(run.stream, self.axes) if self.axes else None


@functools.lru_cache(maxsize=64)
def _table(stream: Stream, axes: tuple[int, ...]) -> Buffer:
    return stream.table(axes)


def layout_of(shape: Sequence[int], *operands: Sequence[int] | None) -> Layout:
    """Describe operands of one shape, each given by its strides, or by None if it is a number."""
    strides = [each or [0] * len(shape) for each in operands]
    axes: list[tuple[int, list[int]]] = []  # From the last, and merged where they chain.
    for axis in reversed(range(len(shape))):
        steps = [each[axis] for each in strides]
        if axes and steps == [axes[-1][0] * step for step in axes[-1][1]]:
            axes[-1] = axes[-1][0] * shape[axis], axes[-1][1]
        elif shape[axis] > 1:
            axes.append((shape[axis], steps))
    extents = [extent for extent, _ in axes]
    flat = list(row_major(tuple(extents[::-1]))[::-1])
    forms, table, is_strided = len(axes) << codes.RANK_SHIFT, [], False
    for slot, operand in enumerate(operands):
        own = [steps[slot] for _, steps in axes]
        form = codes.FLAT if own == flat else codes.STRIDED if any(own) else codes.REPEATED
        forms |= (codes.NUMBER if operand is None else form) << codes.FORM_BITS * slot
        is_strided |= form == codes.STRIDED
        # Leaving out the first extent lets arrays of any length share a table.
        for extent, step in zip([*extents[:-1], 1], own, strict=False):
            table += [*divisor(extent), step]
    return Layout(forms, tuple(table) if is_strided else ())


@functools.lru_cache(maxsize=512)
def row_major(shape: Shape) -> Shape:
    """Return the strides of a contiguous array."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def geometry(x: Buffer) -> Geometry:
    """Return an array's extents and strides."""
    if type(x) is Pooled:
        return x.shape, row_major(x.shape)
    array = x.get_array()
    return array.shape, array.strides


def strides_in(shape: Shape, operand: Geometry) -> Shape:
    """Return the strides of an operand that is broadcast to `shape`."""
    own = [0 if extent == 1 else step for extent, step in zip(*operand, strict=True)]
    return (0,) * (len(shape) - len(own)) + tuple(own[max(len(own) - len(shape), 0) :])


def memory_order(strides: Sequence[int]) -> list[int]:
    """List the axes from the one with the longest stride. Those that only repeat come first."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis] or math.inf))


def strides_for(shape: Shape, order: Sequence[int]) -> Shape | None:
    """Return the strides that store the axes in `order`, or None if that is row-major."""
    order = [axis for axis in order if shape[axis] > 1]
    if order == sorted(order):
        return None
    steps = dict(zip(order, row_major(tuple(shape[axis] for axis in order)), strict=True))
    return tuple(steps.get(axis, 1) for axis in range(len(shape)))


def with_strides(new: Buffer, strides: Shape | None) -> Buffer:
    """See an array that has just been allocated with the result of `strides_for`."""
    if strides is None:
        return new
    memory = new.get_array().usm_data
    return wrap(usm_ndarray(new.shape, new.dtype, strides, memory, array_namespace=dpnp))


def located(x: Buffer, word: int) -> tuple[Buffer, int]:
    """Return the allocation that `x` views, and the words of `word` bytes before its first item."""
    if type(x) is Pooled:
        return x, 0
    array = x.get_array()
    memory = array.usm_data
    origin = array._pointer - memory._pointer
    if not origin and array.flags.c_contiguous:
        return x, 0
    return wrap(usm_ndarray((memory.nbytes,), _BYTE, buffer=memory)), origin // word


def bits_of(number: float, dtype: DType) -> int:
    """Return a number's bits in one of `BUILDS`, as an int64. It is quicker than NumPy."""
    if dtype.kind != "f":
        return (int(number) + 2**63) % 2**64 - 2**63
    try:
        packed = (_SINGLE if dtype.itemsize == 4 else _DOUBLE).pack(number)
    except OverflowError:
        packed = _SINGLE.pack(math.copysign(math.inf, number))
    return int(_INTEGER.unpack(packed)[0])
